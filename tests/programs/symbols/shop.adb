with Interfaces.C;
with System;

procedure Shop is
   function Malloc (Size : Interfaces.C.size_t) return System.Address with Import, Convention => C;
   procedure From_C with Import, Convention => C, External_Name => "helper__in_c";
   Keep : System.Address with Volatile;

   package Cart is
      procedure Grow (N : Boolean);
      procedure Grow (N : Integer);
   end Cart;

   package body Cart is
      procedure Grow (N : Boolean) is null;
      procedure Grow (N : Integer) is
      begin
         Keep := Malloc (Interfaces.C.size_t (N));
      end Grow;
   end Cart;
begin
   Cart.Grow (True);
   Cart.Grow (3_000_000);
   Keep := Malloc (2_000_000);
   From_C;
end Shop;
