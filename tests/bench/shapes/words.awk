# Counts the words of a made-up text, by recursion on strings.
function spell(n) { return n < 10 ? substr("abcdefghij", n + 1, 1) : spell(int(n / 10)) spell(n % 10) }
BEGIN {
  for (i = 0; i < 150000; i++) count[spell(i * 7919 % 50021)]++
  for (word in count) distinct++
  print distinct
}
