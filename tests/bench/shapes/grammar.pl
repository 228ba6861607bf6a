# A recursive-descent parser on deeply nested expressions.
use strict;
sub text { my $depth = shift; $depth ? '(' . text($depth - 1) . '+' . text($depth > 9 ? 0 : $depth - 1) . ')' : 'x' }
sub parse {
  my $tokens = shift;
  return {name => shift @$tokens} if $tokens->[0] ne '(';
  my (undef, $left, undef, $right, undef) = (shift @$tokens, parse($tokens), shift @$tokens, parse($tokens), shift @$tokens);
  return {left => $left, right => $right};
}
my $source = text(300);
print scalar(grep { parse([split //, $source]) } 1 .. 300), "\n";
