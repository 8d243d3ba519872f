"""One module per contender, with one function per task: `task(workload, examples, threads) -> run`.

The function does the untimed set-up. `run(epochs)` is timed: it trains a new network from the start and
returns its parameters, or predicts `epochs` times. Peers take their thread count from the environment
(see `bench.harness.isolation`), so only the adapters of fastnet and ONNX Runtime read `threads`.
"""
