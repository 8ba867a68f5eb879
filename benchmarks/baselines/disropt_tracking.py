"""DISROPT's own GradientTracking, with an MPI process for each sensor, on logistic or squared rows.

    mpiexec --oversubscribe --mca mpi_yield_when_idle 1 -n 28 \
        python disropt_tracking.py ROWS.npy {logistic,squared} RIDGE MU STEPS

The rows are (sensor, row, φ and then y). Each objective is one vectorised DISROPT function, its quickest form.
"""

import json
import sys
import time

import numpy as np
from disropt.agents import Agent
from disropt.algorithms import GradientTracking
from disropt.functions import Logistic, QuadraticForm, Variable
from disropt.problems import Problem
from mpi4py import MPI
from workload import metropolis

world = MPI.COMM_WORLD
rows, loss = np.load(sys.argv[1])[world.rank], sys.argv[2]
ridge, mu, steps = float(sys.argv[3]) / world.size, float(sys.argv[4]), int(sys.argv[5])
phi, y = rows[:, :-1], rows[:, -1:]
theta, identity = Variable(phi.shape[1]), np.eye(phi.shape[1])
# In DISROPT, A @ x stands for Aᵀx.
if loss == "squared":
    objective = QuadraticForm(theta, (phi.T @ phi + ridge * identity) / 2, -phi.T @ y)
else:
    objective = np.ones_like(y) @ Logistic(phi.T @ theta) + QuadraticForm(theta, ridge * identity / 2, -phi.T @ y)

weights = metropolis().toarray()[world.rank]
neighbours = [int(j) for j in np.flatnonzero(weights) if j != world.rank]
agent = Agent(in_neighbors=neighbours, out_neighbors=neighbours, in_weights=weights.tolist())
agent.set_problem(Problem(objective))
algorithm = GradientTracking(agent, np.zeros((phi.shape[1], 1)))
agent.neighbors_exchange(algorithm.x)
world.Barrier()
start = time.perf_counter()
algorithm.run(steps, mu)
estimates = world.gather(algorithm.get_result().ravel().tolist())
if world.rank == 0:
    print(json.dumps({"seconds": time.perf_counter() - start, "estimates": estimates}))
