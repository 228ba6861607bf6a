-- Builds and drops trees of tables, some of them inside coroutines.
local function build(depth) return depth == 0 and {} or {build(depth - 1), build(depth - 1)} end
local function count(tree) return tree[1] and 1 + count(tree[1]) + count(tree[2]) or 1 end
local total = 0
for _ = 1, 20 do total = total + count(build(14)) + coroutine.wrap(function() return count(build(14)) end)() end
print(total)
