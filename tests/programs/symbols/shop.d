module shop;
import core.stdc.stdlib;

__gshared void* keep;

struct Cart {
  void grow(int n) const { keep = malloc(n); }
}

void stock(T)(T n) { keep = malloc(n); }

void main() {
  Cart cart;
  cart.grow(3000000);
  stock!long(2000000);
}
