"""Melts a small two-dimensional crystal: a molecular dynamics simulation in plain Python.

Atoms attract and repel each other by the Lennard-Jones potential, in a box whose edges wrap around.
The total energy stays constant while heat spreads and the lattice dissolves.
"""

import math
import random

CUTOFF = 2.5
TIME_STEP = 0.004


class Atom:
    def __init__(self, x, y, vx, vy):
        self.x = x
        self.y = y
        self.vx = vx
        self.vy = vy
        self.fx = 0.0
        self.fy = 0.0

    def kick(self, dt):
        self.vx += self.fx * dt
        self.vy += self.fy * dt

    def drift(self, dt, size):
        self.x = (self.x + self.vx * dt) % size
        self.y = (self.y + self.vy * dt) % size

    def kinetic_energy(self):
        return 0.5 * (self.vx * self.vx + self.vy * self.vy)


class Box:
    def __init__(self, size):
        self.size = size
        self.half = size / 2

    def shortest(self, distance):
        """The distance along one axis, going around the edge if that is nearer."""
        if distance > self.half:
            return distance - self.size
        if distance < -self.half:
            return distance + self.size
        return distance


class Simulation:
    def __init__(self, side, spacing, temperature):
        rng = random.Random(1)
        speed = math.sqrt(temperature)
        self.box = Box(side * spacing)
        self.atoms = [
            Atom(column * spacing, row * spacing, rng.gauss(0, speed), rng.gauss(0, speed))
            for row in range(side)
            for column in range(side)
        ]
        self.potential_energy = self.update_forces()

    def update_forces(self):
        atoms = self.atoms
        box = self.box
        energy = 0.0
        energy_at_cutoff = 4 * (CUTOFF**-12 - CUTOFF**-6)
        for atom in atoms:
            atom.fx = atom.fy = 0.0
        for i, a in enumerate(atoms):
            for j in range(i):
                b = atoms[j]
                dx = box.shortest(a.x - b.x)
                dy = box.shortest(a.y - b.y)
                r2 = dx * dx + dy * dy
                if r2 < CUTOFF * CUTOFF:
                    inverse6 = 1 / (r2 * r2 * r2)
                    force = 24 * inverse6 * (2 * inverse6 - 1) / r2
                    a.fx += force * dx
                    a.fy += force * dy
                    b.fx -= force * dx
                    b.fy -= force * dy
                    energy += 4 * inverse6 * (inverse6 - 1) - energy_at_cutoff
        return energy

    def step(self):
        """Advances by one step of the velocity Verlet method."""
        for atom in self.atoms:
            atom.kick(TIME_STEP / 2)
            atom.drift(TIME_STEP, self.box.size)
        self.potential_energy = self.update_forces()
        for atom in self.atoms:
            atom.kick(TIME_STEP / 2)


def main():
    simulation = Simulation(side=10, spacing=1.15, temperature=1.5)
    count = len(simulation.atoms)
    print(" step  temperature  energy per atom")
    for step in range(1, 1201):
        simulation.step()
        if step % 300 == 0:
            kinetic = sum(atom.kinetic_energy() for atom in simulation.atoms)
            total = kinetic + simulation.potential_energy
            print(f"{step:5}  {kinetic / count:11.6f}  {total / count:15.6f}")


if __name__ == "__main__":
    main()
