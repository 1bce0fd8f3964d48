"""same.c through mpi4py, which loads MPI outside the global scope."""

import sys
from array import array

import mpi4py

mpi4py.rc.threads = False
from mpi4py import MPI  # noqa: E402

world = MPI.COMM_WORLD
sent, got = array("i", [0, 0]), array("i", [0, 0, 0])
for _ in range(10):
    receive = world.Irecv(got, MPI.ANY_SOURCE, 0)
    MPI.Request.Waitall([receive, world.Isend(sent, (world.rank + 1) % world.size, 0)])
world.Allreduce(MPI.IN_PLACE, array("i", [world.rank + 1]))
world.Barrier()
try:
    world.Send(sent, world.size + 5)
    sys.exit("no error")
except MPI.Exception as failure:
    assert failure.Get_error_class() == MPI.ERR_RANK
