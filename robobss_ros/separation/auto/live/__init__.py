"""Live `auto`: WPE, then for each talker an MVDR beamformer that a learned mask keeps up to date.

Matrices are (groups, M, M, 2, LANES), vectors (groups, M, 2, LANES) and values per bin
(groups, LANES), as in `dsp.hermitian`.
"""
