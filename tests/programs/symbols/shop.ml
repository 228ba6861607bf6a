(* The runtime's stack isn't switched for a call that doesn't allocate, so malloc's caller is OCaml code. *)
external malloc : (int[@untagged]) -> (int[@untagged]) = "unused" "malloc" [@@noalloc]

let[@inline never] grow_cart n = malloc n + 1
let () = ignore (Sys.opaque_identity (grow_cart 30_000_000))
