# %%
def best_epoch(losses, patience):
    best = 0
    for epoch, loss in enumerate(losses):
        if loss < losses[best]:
            best = epoch
        elif epoch - best >= patience:
            break
    return best


# %%
recipe = transforms.Compose([transforms.RandomCrop(28, padding=2)])
