"""From a plan to C. The kernels are the files in `kernels/`."""
