! The result of an array intrinsic, which the runtime library allocates.
module mesh
  real(8) :: u(400000) = 1
contains
  subroutine smooth(n)
    integer :: n
    n = nint(sum(pack(u, .true.)))
  end subroutine
end module
program sim
  use mesh
  call smooth(n)
end
