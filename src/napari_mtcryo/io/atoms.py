"""Write pseudo-atoms as mmCIF or PDB, for ChimeraX and the like."""

from pathlib import Path

import gemmi
import numpy as np

from napari_mtcryo.core.atoms import PseudoAtoms


def write_atoms(path: Path, atoms: PseudoAtoms, centre_nm: float = 0.0) -> None:
    """Write each atom as a residue, moved by `centre_nm` along each axis. A suffix of .pdb chooses that format.

    The occupancy is the weight over the largest one. The B-factor is 8 pi^2 sigma^2, which PDB cuts off at 999.99, so
    the title gives sigma too.
    """
    chain = gemmi.Chain("A")
    positions, weights = atoms.positions_nm + centre_nm, atoms.weights / atoms.weights.max()
    for number, (position, weight) in enumerate(zip(positions, weights), 1):
        atom, residue = gemmi.Atom(), gemmi.Residue()
        atom.name, atom.element, atom.pos = "C", gemmi.Element("C"), gemmi.Position(*(10 * position[::-1]))
        atom.occ, atom.b_iso = weight, 8 * (np.pi * 10 * atoms.sigma_nm) ** 2
        residue.name, residue.seqid, residue.het_flag = "DUM", gemmi.SeqId(number, " "), "H"
        residue.add_atom(atom)
        chain.add_residue(residue)
    structure, model = gemmi.Structure(), gemmi.Model(1)
    model.add_chain(chain)
    structure.add_model(model)
    structure.name = "model"
    structure.info["_struct.title"] = f"Gaussian pseudo-atoms, sigma {10 * atoms.sigma_nm:.3f} A"
    structure.setup_entities()
    text = structure.make_pdb_string() if path.suffix.lower() == ".pdb" else structure.make_mmcif_document().as_string()
    path.write_text(text, encoding="utf-8", newline="")
