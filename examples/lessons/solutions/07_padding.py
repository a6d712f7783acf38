# %%
def edge_backward(dout, width):
    drow = dout[width:-width].copy()
    drow[0] += dout[:width].sum()
    drow[-1] += dout[-width:].sum()
    return drow
