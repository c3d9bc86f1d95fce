"""The loops for the DSP extension of Cortex-M4, M7 and M33, whose SMLAD sums two products of 16 bits."""
