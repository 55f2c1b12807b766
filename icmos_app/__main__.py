"""`python -m icmos_app`, which is the form that `torchrun -m` starts."""

from icmos_app.cli import main

if __name__ == "__main__":  # the processes that make training data import this file again
    main()
