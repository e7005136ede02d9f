// A recursive walk as a generator, so that two trees of different shapes can be compared value by value.
#include <algorithm>
#include <cstdio>
#include <memory>
#include <weft/weft.hpp>

struct node {
  int value = 0;
  std::unique_ptr<node> left, right;
};
using tree = std::unique_ptr<node>;

tree tree_of(std::initializer_list<int> values) {
  tree root;
  for (const int value : values) {
    tree* place = &root;
    while (*place) place = value < (*place)->value ? &(*place)->left : &(*place)->right;
    *place = std::make_unique<node>();
    (*place)->value = value;
  }
  return root;
}

void walk(const tree& branch, auto& yield) {
  if (!branch) return;
  walk(branch->left, yield);
  yield(branch->value);
  walk(branch->right, yield);
}

weft::generator<int> in_order(const tree& root) {
  return weft::generator<int>([&root](auto& yield) { walk(root, yield); });
}

int main() {
  const tree bushy = tree_of({4, 2, 6, 1, 3, 5, 7}), lanky = tree_of({7, 6, 5, 4, 3, 2, 1});
  for (const int value : in_order(bushy)) std::printf(" %d", value);
  std::printf("\nsame values: %s\n", std::ranges::equal(in_order(bushy), in_order(lanky)) ? "yes" : "no");
}
