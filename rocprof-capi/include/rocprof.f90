! rocprof for Fortran 2008, over the C library. Compile this file with the program, and link with
! -lrocprof. rocprof.h describes each procedure. Trailing blanks are dropped from every text.
!
! SPDX-License-Identifier: MIT OR Apache-2.0
module rocprof
  use, intrinsic :: iso_c_binding
  implicit none
  private

  public :: rocprof_start, rocprof_finish, rocprof_flush, rocprof_save, rocprof_last_error
  public :: rocprof_pause, rocprof_resume, rocprof_step, rocprof_is_recording
  public :: rocprof_push, rocprof_pop, rocprof_mark, rocprof_plot

  ! The library cuts a name at 1,024 bytes, and counts that.
  integer, parameter :: max_name = 1028

  type, bind(c) :: c_options
    integer(c_size_t) :: size
    type(c_ptr) :: output = c_null_ptr, settings = c_null_ptr
  end type

  interface
    integer(c_int) function rocprof_finish() bind(c)
      import
    end function
    integer(c_int) function rocprof_flush() bind(c)
      import
    end function
    integer(c_int) function rocprof_save() bind(c)
      import
    end function
    subroutine rocprof_pause() bind(c)
    end subroutine
    subroutine rocprof_resume() bind(c)
    end subroutine
    subroutine rocprof_step() bind(c)
    end subroutine
    subroutine rocprof_pop() bind(c)
    end subroutine

    integer(c_int) function c_start(options) bind(c, name='rocprof_start')
      import
      type(c_options), intent(in) :: options
    end function
    type(c_ptr) function c_last_error() bind(c, name='rocprof_last_error')
      import
    end function
    integer(c_int) function c_is_recording() bind(c, name='rocprof_is_recording')
      import
    end function
    subroutine c_push(name) bind(c, name='rocprof_push')
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_mark(name) bind(c, name='rocprof_mark')
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_plot(name, value) bind(c, name='rocprof_plot')
      import
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: value
    end subroutine
    integer(c_size_t) function c_strlen(text) bind(c, name='strlen')
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! Returns 0, or an error's number. Each of `settings` is 'name=value'.
  integer function rocprof_start(output, settings) result(status)
    character(*), intent(in), optional :: output, settings(:)
    character(kind=c_char), allocatable, target :: path(:), texts(:, :)
    type(c_ptr), allocatable, target :: pointers(:)
    type(c_options) :: options
    integer :: i

    options%size = c_sizeof(options)
    if (present(output)) then
      allocate (path(len(output) + 1))
      call terminate(output, path)
      options%output = c_loc(path)
    end if
    if (present(settings)) then
      allocate (texts(len(settings) + 1, size(settings)), pointers(size(settings) + 1))
      pointers = c_null_ptr
      do i = 1, size(settings)
        call terminate(settings(i), texts(:, i))
        pointers(i) = c_loc(texts(1, i))
      end do
      options%settings = c_loc(pointers)
    end if
    status = c_start(options)
  end function

  function rocprof_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: text(:)

    call c_f_pointer(c_last_error(), text, [c_strlen(c_last_error())])
    allocate (character(size(text)) :: message)
    message = transfer(text, message)
  end function

  logical function rocprof_is_recording()
    rocprof_is_recording = c_is_recording() /= 0
  end function

  subroutine rocprof_push(name)
    character(*), intent(in) :: name
    character(kind=c_char) :: text(max_name + 1)

    call terminate(name, text)
    call c_push(text)
  end subroutine

  subroutine rocprof_mark(name)
    character(*), intent(in) :: name
    character(kind=c_char) :: text(max_name + 1)

    call terminate(name, text)
    call c_mark(text)
  end subroutine

  subroutine rocprof_plot(name, value)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value
    character(kind=c_char) :: text(max_name + 1)

    call terminate(name, text)
    call c_plot(text, value)
  end subroutine

  ! Into the caller's array, as joining texts would allocate.
  pure subroutine terminate(from, to)
    character(*), intent(in) :: from
    character(kind=c_char), intent(out) :: to(:)
    integer :: i, length

    length = min(len_trim(from), size(to) - 1)
    do i = 1, length
      to(i) = from(i:i)
    end do
    to(length + 1) = c_null_char
  end subroutine
end module
