(* A Bigarray, and a list that makes the runtime grow its heap. *)
let[@inline never] make_table n =
  let a = Bigarray.Array1.create Bigarray.char Bigarray.c_layout n in
  a.{0} <- 'a';
  a

let[@inline never] make_squares n =
  let squares = Array.make n 0 in
  squares.(1) <- 1;
  squares

let () =
  print_char (make_table 30000000).{0};
  print_int (make_squares 1000000).(1)
