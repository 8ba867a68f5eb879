"""How a run gets its Ray.

The embedded one is a tree of processes under the driver:

    supervisor          ends all the others when the driver ends
      head              starts Ray's node
        gcs_server
        raylet          runs `stub` for each worker that it wants
        fork server     has imported Ray and netemu, and forks a worker for each stub
"""
