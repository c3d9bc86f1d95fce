"""Integer convolutions and FULLY_CONNECTED, a few pixels at a time.

A *tile* is some adjacent pixels of a row of the output. Three loops make a *block* of its channels:

1. *gather* copies the inputs behind the tile into scratch, padding included, as *patches*;
2. *multiply* sums the patches times the weights. A deep filter takes its input channels in several *slices*;
3. *finish* scales the sums to the output's type.

Only these loops differ between the sets of kernels. kernels/tiles.c calls them.
"""
