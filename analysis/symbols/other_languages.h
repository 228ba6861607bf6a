// The names that the compilers of D, Ada and OCaml give the linker, turned back into the author's.
#pragma once

#include <optional>
#include <string>

#include "model/catalog.h"

namespace memlog {

// Each gives nothing for a name that isn't of its language.

/// `_D4shop4Cart4growMFiZv` is `shop.Cart.grow`.
std::optional<Symbol> d_symbol(const std::string& name);
/// `camlShop__grow_271`, and `camlShop.grow_271` as later compilers write it, are `Shop.grow`.
std::optional<Symbol> ocaml_symbol(const std::string& name);
/// `shop__grow__2` is `shop.grow`. A C function may look the same, so the caller must know that it is Ada.
std::optional<Symbol> ada_symbol(const std::string& name);

}  // namespace memlog
