"""Particles in a ctypes array of structures, counted into a ctypes array of ints."""

import ctypes


class Particle(ctypes.Structure):
    _fields_ = (("x", ctypes.c_double), ("speed", ctypes.c_double), ("bounces", ctypes.c_int))


def step(particles, bins):
    for i in range(len(particles)):
        particle = particles[i]
        particle.x += particle.speed
        if not 0.0 <= particle.x < 1.0:
            particle.x -= particle.speed
            particle.speed = -particle.speed
            particle.bounces += 1
        bins[int(particle.x * len(bins))] += 1


particles = (Particle * 1000)(*[(i / 1000, (i % 17 + 1) / 400) for i in range(1000)])
bins = (ctypes.c_int * 16)()
for _ in range(2500):
    step(particles, bins)
print(list(bins), sum(particle.bounces for particle in particles))
