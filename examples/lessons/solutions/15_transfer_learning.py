# %%
def heat_map(maps, gradients):
    weights = gradients.mean(dim=(1, 2), keepdim=True)
    return (weights * maps).sum(dim=0).relu()


# %%
def prepare(model, count):
    model.requires_grad_(False)
    model.layer4.requires_grad_(True)
    model.fc = nn.Linear(model.fc.in_features, count)
