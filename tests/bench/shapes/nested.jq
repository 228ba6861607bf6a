# Writes, parses and walks documents that are 160 levels deep.
def deep(n): if n == 0 then 1 else {a: [deep(n - 1)], b: (n | tostring)} end;
deep(80) as $document | [range(3000) | $document | tojson | fromjson | [..] | length] | add
