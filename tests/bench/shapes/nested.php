<?php
// Recursion through callbacks and the serializer. USE_ZEND_ALLOC=0 sends every value to malloc.
function tree(int $depth) { return $depth ? array_map(fn ($key) => tree($depth - 1), ['a' => 1, 'b' => 2]) : "leaf$depth"; }
$total = 0;
for ($round = 0; $round < 20; $round++) $total += count(unserialize(serialize(tree(15))), COUNT_RECURSIVE);
echo $total, "\n";
