// Parses and evaluates random expressions. Its recursion takes a dozen call sites in any order, so that
// folding can't make its stacks few.
#include <cstdio>
#include <memory>
#include <random>
#include <string>
#include <vector>

using Value = std::vector<long>;

struct Node {
  char operation = 'x';
  std::unique_ptr<Node> left, right;
};

std::mt19937 random_bits(1);

[[gnu::noinline]] void write(std::string& text, int depth) {
  text += depth == 0 ? 'x' : "+-*<|"[random_bits() % 5];
  for (int side = 0; side < 2 && depth > 0; ++side) write(text, depth - 1);
}

[[gnu::noinline]] std::unique_ptr<Node> parse(const char*& at) {
  auto node = std::make_unique<Node>();
  node->operation = *at++;
  if (node->operation == 'x') return node;
  node->left = parse(at);
  node->right = parse(at);
  return node;
}

[[gnu::noinline]] Value evaluate(const Node& node) {
  switch (node.operation) {
    case '+': return {evaluate(*node.left)[0] + evaluate(*node.right)[0]};
    case '-': return {evaluate(*node.left)[0] - evaluate(*node.right)[0]};
    case '*': return {evaluate(*node.left)[0] * evaluate(*node.right)[0] % 1000};
    case '<': return {evaluate(*node.left)[0] < evaluate(*node.right)[0]};
    case '|': return {evaluate(*node.left)[0] | evaluate(*node.right)[0]};
    default: return {3};
  }
}

int main() {
  long total = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string text;
    write(text, 10);
    const char* at = text.c_str();
    total += evaluate(*parse(at))[0];
  }
  std::printf("%ld\n", total);
}
