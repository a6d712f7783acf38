# %%
class DownBlock(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.f = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1)
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride=2)

    def forward(self, x):
        return F.relu(self.shortcut(x) + self.f(x))


# %%
def start_at_zero(block):
    nn.init.zeros_(block.f[4].weight)
