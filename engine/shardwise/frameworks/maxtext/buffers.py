from shardwise.estimator.execution import *
def buffers(job, layout):
    return ()
