"""A file, folder, Hub id or module becomes the matrices that its forward pass multiplies by, each once.

`sources` lists the stored tensors, with `formats`, `modules` and `hub`. `matrices.select` turns them into matrices:
`copies` picks one model, `parts` and `adapters` put each weight together, and `layouts` cuts it up.
"""
