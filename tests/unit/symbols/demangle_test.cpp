#include "symbols/demangle.h"

#include <gtest/gtest.h>

#include "symbols/cpp_names.h"

namespace memlog {
namespace {

std::string name(std::string_view linker_name) { return demangle(linker_name).function; }

TEST(Demangle, DropsParametersReturnTypesAndAbiTags) {
  EXPECT_EQ(name("_ZNKR1A1mEi"), "A::m");
  EXPECT_EQ(name("_Z4nameB5cxx11i"), "name");
  EXPECT_EQ(name("_Z4makeIiESt6vectorIT_SaIS1_EEv"), "make<int>");
  EXPECT_EQ(demangle("_ZNKR1A1mEi").signature, "A::m(int) const &");
}

TEST(Demangle, GivesACompilersCopyItsFunctionsName) {
  for (const char* suffix : {".cold", ".part.0", ".isra.0.cold", ".constprop.12", ".lto_priv.0", ".llvm.123",
                             ".3", "._omp_fn.0", "@@GLIBC_2.2.5"}) {
    EXPECT_EQ(name(std::string("parse") + suffix), "parse");
    EXPECT_EQ(name(std::string("_Z5parsei") + suffix), "parse");
  }
  EXPECT_EQ(name("runtime.mallocgc"), "runtime.mallocgc");
  EXPECT_EQ(name("_GLOBAL__sub_I_main.cpp"), "_GLOBAL__sub_I_main.cpp");
}

TEST(Demangle, DNamesLoseTheirParametersButNotTheirTemplateArguments) {
  EXPECT_EQ(name("_D4shop4Cart4growMxFiZv"), "shop.Cart.grow");
  EXPECT_EQ(name("_D4shop__T5stockTlZQjFNbNilZv.part.0"), "shop.stock!(long).stock");
  EXPECT_EQ(name("_D4shop5outerFiZ5innerMFZv"), "shop.outer.inner");
  EXPECT_EQ(demangle("_D4shop4Cart4growMFiZv").signature, "shop.Cart.grow(int)");
  EXPECT_EQ(name("_DrawLine"), "_DrawLine");
}

TEST(Demangle, OCamlNamesAreModulePathsInEitherSpelling) {
  EXPECT_EQ(name("camlStdlib__List__map_482"), "Stdlib.List.map");
  EXPECT_EQ(name("camlStdlib__List.map_482"), "Stdlib.List.map");
  EXPECT_EQ(name("camlDune__exe__Main__read__all_2_91"), "Main.read__all_2");
  EXPECT_EQ(name("camlStdlib__$40_197"), "Stdlib.@");
  EXPECT_EQ(name("camlShop__fun_301"), "Shop.fun_301");
  EXPECT_EQ(name("camlShop__entry"), "Shop.entry");
  for (const char* of_c : {"caml_alloc_shr", "camlLike", "caml"}) EXPECT_EQ(name(of_c), of_c);
}

TEST(Demangle, AdaNamesAreDecodedOnlyWhereTheyMayBeAdas) {
  EXPECT_EQ(demangle("shop__cart__grow__2.1", true).function, "shop.cart.grow");
  EXPECT_EQ(demangle("shop__Oadd", true).function, "shop.\"+\"");
  EXPECT_EQ(demangle("shop__workerTKB", true).function, "shop.worker");
  EXPECT_EQ(demangle("shop__grow", true).linker_name, "shop__grow");
  EXPECT_EQ(demangle("__gnat_malloc", true).function, "__gnat_malloc");
  EXPECT_EQ(demangle("main", true).linker_name, "");
  EXPECT_EQ(name("uv__malloc"), "uv__malloc");
}

TEST(Demangle, KeepsOperatorsWhole) {
  EXPECT_EQ(name("_ZN1AclEi"), "A::operator()");
  EXPECT_EQ(name("_ZN1AltES_"), "A::operator<");
  EXPECT_EQ(name("_ZN1AptEv"), "A::operator->");
  EXPECT_EQ(name("_ZN1AlsIiEEvT_"), "A::operator<< <int>");
  EXPECT_EQ(name("_Znam"), "operator new[]");
  EXPECT_EQ(name("_ZN1AcvNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEEv"), "A::operator std::string");
}

TEST(Demangle, NamesLambdasAndLocalClassesByTheirFunction) {
  EXPECT_EQ(name("_ZN12_GLOBAL__N_13Hid2goEi"), "Hid::go");
  EXPECT_EQ(name("_ZZNKR1A1mEiEN1L1fEv"), "A::m::L::f");
  EXPECT_EQ(name("_ZZNKR1A1mEiENKUlT_E_clIiEEDaS0_"), "A::m::{lambda#1}");
  EXPECT_EQ(name("_ZZZNKR1A1mEiENKUlT_E_clIiEEDaS0_ENKUlvE_clEv"), "A::m::{lambda#1}::{lambda#1}");
  EXPECT_EQ(name("_ZZ4makeIPFvilEESt6vectorIT_SaIS3_EEvENKUliE_clEi"),
            "make<void (*)(int, long)>::{lambda#1}");
  EXPECT_EQ(name("_ZZ4mainENK3$_0clEv"), "main::{lambda}");
}

TEST(Demangle, DropsOnlyDefaultTemplateArguments) {
  EXPECT_EQ(
      name("_Z4makeISt3mapINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEPKcSt4lessIS6_ESaISt4pairIKS6_"
           "S8_EEEESt6vectorIT_SaISH_EEv"),
      "make<std::map<std::string, const char*>>");
  EXPECT_EQ(name("_Z4makeISt10unique_ptrIiSt14default_deleteIiEEESt6vectorIT_SaIS5_EEv"),
            "make<std::unique_ptr<int>>");
  EXPECT_EQ(name("_Z4makeISt3mapIiiSt7greaterIiESaISt4pairIKiiEEEESt6vectorIT_SaIS9_EEv"),
            "make<std::map<int, int, std::greater<int>>>");
  EXPECT_EQ(shorten_cpp_name("Pool<int, std::allocator<int> >"), "Pool<int, std::allocator<int>>");
}

TEST(Demangle, ReadsBothOfRustsManglings) {
  for (const char* mangled : {"_ZN4demo5index4fill17h0123456789abcdefE", "_RNvNtCs1234_4demo5index4fill",
                              "_ZN4demo5index4fill17h0123456789abcdefE.llvm.42"}) {
    EXPECT_EQ(name(mangled), "demo::index::fill");
    EXPECT_TRUE(demangle(mangled).rust);
  }
  EXPECT_EQ(name("_ZN38_$LT$demo..part..A$u20$as$u20$Copy$GT$2go17h0123456789abcdefE"),
            "<demo::part::A as Copy>::go");
  EXPECT_FALSE(demangle("_ZN4core4fillEv").rust);
}

TEST(Demangle, LeavesWhatIsNotMangled) {
  EXPECT_EQ(name("i"), "i");
  EXPECT_EQ(name("_Zebra"), "_Zebra");
  EXPECT_EQ(name("_Read"), "_Read");
}

TEST(CppNames, DebugInformationAndTheDemanglerAgree) {
  EXPECT_EQ(shorten_cpp_name("Box<long unsigned int, const char*, main()::<lambda(int)> >::fill"),
            shorten_cpp_name("Box<unsigned long, char const*, main::$_3>::fill"));
  EXPECT_EQ(shorten_cpp_name("std::__1::vector<int, std::__1::allocator<int> >"), "std::vector<int>");
  EXPECT_EQ(shorten_cpp_name("load<long integer>"), "load<long integer>");
}

TEST(CppNames, TemplateArgumentsComeOffWhateverTheyHold) {
  EXPECT_EQ(without_template_arguments("A<B<int>, ((1)>(2))>::operator>>"), "A::operator>>");
  EXPECT_EQ(without_template_arguments("A<&B::operator<, void (*)(C<int>)>::f<int>"), "A::f");
}

TEST(CppNames, UnbalancedOrDeepNamesStayAsTheyAre) {
  for (const char* text : {"<", "a<b", "a>b>", "(", "f(a<", "{lambda", "[x", ","}) {
    EXPECT_EQ(shorten_cpp_name(text), text);
  }
  const std::string deep = std::string(100'000, '<') + "x" + std::string(100'000, '>');
  EXPECT_EQ(shorten_cpp_name(deep), deep);
}

}  // namespace
}  // namespace memlog
