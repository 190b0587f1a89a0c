# Laid over compose.yaml, this runs the simulated stream. Its own project name keeps its volumes apart.
name: socioscope-demo

services:
  socioscope:
    command: [demo]
