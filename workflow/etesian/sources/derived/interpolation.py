"""Sparse matrices that carry values from one set of sites to another."""

import numpy as np
from scipy import sparse
from scipy.spatial import Delaunay, KDTree, QhullError

from etesian.data.sites import Sites, east_of, unit_vectors
from etesian.errors import StudyError


def _matrix(columns: np.ndarray, weights: np.ndarray, width: int) -> sparse.csr_array:
    rows = np.broadcast_to(np.arange(len(columns))[:, None], columns.shape)
    used = weights > 1e-9
    return sparse.csr_array((weights[used], (rows[used], columns[used])), shape=(len(columns), width))


def nearest(source: Sites, lat: np.ndarray, lon: np.ndarray) -> sparse.csr_array:
    """Each target takes its nearest site, unless that lies further off than the sites' own spacing."""
    tree = KDTree(points := unit_vectors(source.lat, source.lon))
    distance, index = tree.query(unit_vectors(lat, lon))
    # The fourth neighbour, as cells can be much narrower in one direction than in the other.
    spacing = tree.query(points[index], k=[min(5, len(points))])[0][:, 0]
    return _matrix(index[:, None], (distance <= spacing + 1e-6)[:, None].astype(float), len(source))


def _bracket(axis: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two neighbours of each value on an axis, and their weights, which are zero outside it."""
    position = np.interp(values, axis, np.arange(len(axis)))
    low = np.minimum(position.astype(int), max(len(axis) - 2, 0))
    inside = (values >= axis[0] - 1e-4) & (values <= axis[-1] + 1e-4)
    weights = np.stack([1 - (position - low), position - low], axis=1) * inside[:, None]
    return np.stack([low, low + 1], axis=1), weights


def _bilinear(axes: tuple[np.ndarray, np.ndarray], lat: np.ndarray, lon: np.ndarray) -> sparse.csr_array:
    lats, lons = axes
    wraps = len(lons) > 1 and lons[0] + 360 - lons[-1] < 1.01 * np.diff(lons).max()
    rows, row_weights = _bracket(lats, lat)
    columns, column_weights = _bracket(np.append(lons, lons[0] + 360) if wraps else lons, east_of(lon, lons[0]))
    cells = rows[:, :, None] * len(lons) + columns[:, None, :] % len(lons)
    weights = row_weights[:, :, None] * column_weights[:, None, :]
    return _matrix(cells.reshape(-1, 4), weights.reshape(-1, 4), len(lats) * len(lons))


def _barycentric(source: Sites, lat: np.ndarray, lon: np.ndarray) -> sparse.csr_array:
    # A stereographic view from the sites' centre has no seam and no pole.
    points, targets = unit_vectors(source.lat, source.lon), unit_vectors(lat, lon)
    frame = np.linalg.svd(points.mean(axis=0, keepdims=True))[2]
    frame[0] *= np.sign(points.mean(axis=0) @ frame[0])
    points, targets = (xyz @ frame[1:].T / (1 + 1e-9 + xyz @ frame[:1].T) for xyz in (points, targets))
    try:
        mesh = Delaunay(points)
    except QhullError:
        raise StudyError("the sites span no area to interpolate in; set method: nearest") from None
    triangle = mesh.find_simplex(targets, tol=1e-6)
    transform = mesh.transform[triangle]
    weights = np.einsum("nij,nj->ni", transform[:, :2], targets - transform[:, 2])
    weights = np.column_stack([weights, 1 - weights.sum(axis=1)])
    # The hull of a curved grid also spans the bays between its corners.
    covered = (triangle >= 0) & (nearest(source, lat, lon).sum(axis=1) > 0)
    return _matrix(mesh.simplices[triangle], weights * covered[:, None], len(source))


def interpolation(source: Sites, target: Sites, method: str = "linear") -> sparse.csr_array:
    """A target × source matrix, with an empty row for each target outside the source."""
    if np.isnan(source.lat).any() or np.isnan(target.lat).any():
        raise StudyError("regridding needs coordinates on both sides; give the table its sites")
    if method == "nearest":
        matrix = nearest(source, target.lat, target.lon)
    elif source.axes:
        matrix = _bilinear(source.axes, target.lat, target.lon)
    else:
        matrix = _barycentric(source, target.lat, target.lon)
    if not matrix.nnz:
        raise StudyError(f"no target site ({target.describe()}) lies within the source ({source.describe()})")
    return matrix
