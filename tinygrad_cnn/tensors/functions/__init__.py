"""The functions that are not methods: they make tensors, or take many."""
