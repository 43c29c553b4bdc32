program module_test
  use, intrinsic :: iso_c_binding, only: c_double
  use rocprof
  implicit none
  character(20) :: padded = 'solve'

  if (rocprof_start(settings=['delay=5']) == 0) error stop 1
  if (index(rocprof_last_error(), 'with its unit') == 0) error stop 2
  if (rocprof_start('run.rocprof', [character(16) :: 'gpu=none', 'export=perfetto']) /= 0) error stop 3
  call rocprof_push(padded)
  call rocprof_push('halo')
  call rocprof_mark('sent')
  call rocprof_pop()
  call rocprof_plot('residual', 0.5_c_double)
  call rocprof_pop()
  call rocprof_pause()
  if (rocprof_is_recording()) error stop 4
  call rocprof_mark('paused')
  call rocprof_resume()
  call rocprof_step()
  if (rocprof_flush() /= 0) error stop 5
  if (rocprof_save() == 0) error stop 6
  if (rocprof_finish() /= 0) error stop 7
end program
