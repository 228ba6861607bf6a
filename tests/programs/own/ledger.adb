--  An allocator, a container and a string, which all go through the runtime.
with Ada.Containers.Vectors;
with Ada.Strings.Unbounded;

procedure Ledger is
   package Amounts is new Ada.Containers.Vectors (Positive, Long_Float);
   type Page is array (1 .. 3_000_000) of Character;
   type Page_Access is access Page;

   Kept : Page_Access;
   Sums : Amounts.Vector;
   Note : Ada.Strings.Unbounded.Unbounded_String;

   procedure Open_Page is
   begin
      Kept := new Page;
   end Open_Page;

   procedure Add_Sums is
   begin
      for I in 1 .. 100_000 loop
         Sums.Append (1.0);
      end loop;
   end Add_Sums;

   procedure Write_Note is
   begin
      for I in 1 .. 100_000 loop
         Ada.Strings.Unbounded.Append (Note, 'x');
      end loop;
   end Write_Note;
begin
   Open_Page;
   Add_Sums;
   Write_Note;
end Ledger;
