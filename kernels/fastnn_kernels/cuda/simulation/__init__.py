"""The spiking simulator's one kernel, which takes many steps in a launch. It works on copies of the CPU's bundles."""
