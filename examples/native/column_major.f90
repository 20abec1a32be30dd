! Writes rho(x, z), as Fortran lays it out, without its guard cells.
! Usage: column_major SERIES, such as diags/rho_%T.h5
program column_major
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none

  ! From openpmd.h.
  integer(c_int), parameter :: OPENPMD_CREATE = 2, OPENPMD_FLOAT64 = 13, OPENPMD_STRING = 18, OPENPMD_COLUMN_MAJOR = 1
  type, bind(c) :: openpmd_block
    integer(c_int) :: datatype, order
    integer(c_size_t) :: rank
    type(c_ptr) :: offset, extent, strides
  end type

  interface
    integer(c_int) function openpmd_open(path, access, options, series) bind(c)
      import
      character(kind=c_char) :: path(*)
      integer(c_int), value :: access
      type(c_ptr), value :: options
      type(c_ptr) :: series
    end function
    integer(c_int) function openpmd_iteration(series, index, iteration) bind(c)
      import
      type(c_ptr), value :: series
      integer(c_int64_t), value :: index
      type(c_ptr) :: iteration
    end function
    integer(c_int) function openpmd_descend(parent, path, child) bind(c)
      import
      type(c_ptr), value :: parent
      character(kind=c_char) :: path(*)
      type(c_ptr) :: child
    end function
    integer(c_int) function openpmd_set_list(object, name, datatype, values, count) bind(c)
      import
      type(c_ptr), value :: object
      character(kind=c_char) :: name(*)
      integer(c_int), value :: datatype
      type(*) :: values(*)
      integer(c_size_t), value :: count
    end function
    integer(c_int) function openpmd_declare(component, datatype, rank, shape, options) bind(c)
      import
      type(c_ptr), value :: component, options
      integer(c_int), value :: datatype
      integer(c_size_t), value :: rank
      integer(c_int64_t) :: shape(*)
    end function
    integer(c_int) function openpmd_store(component, block, data) bind(c)
      import
      type(c_ptr), value :: component
      type(openpmd_block) :: block
      type(*) :: data(*)
    end function
    integer(c_int) function openpmd_close(object) bind(c)
      import
      type(c_ptr), value :: object
    end function
    subroutine openpmd_release(object) bind(c)
      import
      type(c_ptr), value :: object
    end subroutine
    type(c_ptr) function openpmd_error_message() bind(c)
      import
    end function
    integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
  end interface

  integer, parameter :: nx = 6, nz = 4
  integer(c_size_t), parameter :: rank = 2
  real(c_double), parameter :: dx = 0.5d0, dz = 2d0
  real(c_double) :: rho(0:nx + 1, 0:nz + 1)
  integer(c_int64_t), target :: extent(rank) = [nx, nz]
  character(len=2, kind=c_char), target :: labels(rank) = ["x"//c_null_char, "z"//c_null_char]
  character(len=4096) :: path
  type(c_ptr) :: series, iteration, mesh
  integer :: i, k

  if (command_argument_count() /= 1) error stop "usage: column_major SERIES"
  call get_command_argument(1, path)

  rho = -1
  do concurrent(i=1:nx, k=1:nz)
    rho(i, k) = (i - 1)*dx + 100*(k - 1)*dz
  end do

  call check(openpmd_open(trim(path)//c_null_char, OPENPMD_CREATE, c_null_ptr, series))
  call check(openpmd_iteration(series, 0_c_int64_t, iteration))
  call check(openpmd_descend(iteration, "meshes/rho"//c_null_char, mesh))

  ! Every list follows the order of the array's indices.
  call check(openpmd_set_list(mesh, "axisLabels"//c_null_char, OPENPMD_STRING, [c_loc(labels(1)), c_loc(labels(2))], rank))
  call check(openpmd_set_list(mesh, "gridSpacing"//c_null_char, OPENPMD_FLOAT64, [dx, dz], rank))
  call check(openpmd_set_list(mesh, "gridGlobalOffset"//c_null_char, OPENPMD_FLOAT64, [0d0, 0d0], rank))
  call check(openpmd_set_list(mesh, "position"//c_null_char, OPENPMD_FLOAT64, [0d0, 0d0], rank))
  call check(openpmd_declare(mesh, OPENPMD_FLOAT64, rank, extent, c_null_ptr))
  call check(openpmd_store(mesh, openpmd_block(OPENPMD_FLOAT64, OPENPMD_COLUMN_MAJOR, rank, c_null_ptr, c_loc(extent), &
                                               c_null_ptr), rho(1:nx, 1:nz)))

  call check(openpmd_close(series))
  call openpmd_release(mesh)
  call openpmd_release(iteration)
  call openpmd_release(series)

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status
    character(kind=c_char), pointer :: message(:)
    if (status == 0) return
    call c_f_pointer(openpmd_error_message(), message, [strlen(openpmd_error_message())])
    write (error_unit, "(*(a))") message
    stop 1
  end subroutine
end program
