"""The calls of bindings.F90, through mpi4py."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
sent, received = array("d", [world.rank + 1] * 3), array("d", [0] * 8)
request = world.Irecv(received, 1 - world.rank, 5)
world.Send(sent, 1 - world.rank, 5)
MPI.Request.Waitall([request])
MPI.Request.Waitall([])
world.Allreduce(MPI.IN_PLACE, memoryview(received)[:2])
print(f"{sum(received[:2]):.0f}\n", end="")
