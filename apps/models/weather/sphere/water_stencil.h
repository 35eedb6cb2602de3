// Shallow water on a latitude-longitude C grid, in vector-invariant form with third-order upwind vorticity. A plane
// is a latitude circle. A cell holds the surface at its centre, u on its western face and v on its southern one.
#pragma once

#include "engine/device/launch.h"
#include "engine/grid/stencil.h"

// Clang's `flatten` goes only one call deep. GCC's goes all the way, and `always_inline` would stop it short.
#ifdef __clang__
#define SPILLWAY_INLINED [[gnu::always_inline]]
#else
#define SPILLWAY_INLINED
#endif

namespace spillway::models::sphere {

inline constexpr double kRadius = 6.37122e6;
inline constexpr double kRotation = 7.292e-5;
inline constexpr double kGravity = 9.80616;

inline constexpr int kSurface = 0;  ///< Above the mean level.
inline constexpr int kEastward = 1;
inline constexpr int kNorthward = 2;
inline constexpr int kTerrain = 3;  ///< Carried along unchanged, and only by the full stencil.
inline constexpr int kMovingVariables = 3;

/// So many circles at each end are within reach of a pole.
inline constexpr int64_t kPolarCircles = 2;

/// The geometry of one circle of cells. What begins with `face` is at their southern faces.
template <class Real>
struct Circle {
  Real per_dx;
  Real face_per_dx;
  Real east_gain;  ///< The length of a face over the cell's area, as are the next two.
  Real north_gain;
  Real south_gain;
  Real face_curl_v;  ///< The same for the cell round a corner, whose circulation gives the vorticity.
  Real face_curl_north;
  Real face_curl_south;
  Real coriolis;
  Real face_coriolis;
  Real tilted_coriolis;  ///< Times the cosine of longitude, as is the next.
  Real face_tilted_coriolis;
  Real kept;  ///< 0 where the stencil leaves only an increment, for the polar filter; otherwise 1.
};

template <class Real>
struct Geometry {
  const Circle<Real>* circles;
  const Real* centre_cosines;  ///< Of longitude, as are the next.
  const Real* west_cosines;
  const Real* pole_vorticity;  ///< South, then north.
  int64_t longitudes;
  int64_t latitudes;
};

/// The vorticity at a corner that is not at a pole. `i` counts corners eastwards from the cell's own, in its
/// south-west, and `j` northwards.
template <class Real, class Cell>
SPILLWAY_HD Real curl_at(const Geometry<Real>& geometry, const Cell& cell, int i, int j) {
  const Circle<Real>& at = geometry.circles[cell.plane() + j];
  const Real shear =
      grid::fused(at.face_curl_south, cell(kEastward, i, 0, j - 1), -(at.face_curl_north * cell(kEastward, i, 0, j)));
  return grid::fused(at.face_curl_v, cell(kNorthward, i, 0, j) - cell(kNorthward, i - 1, 0, j), shear);
}

/// The winds round a cell. `i` and `j` count faces or corners, and `curl(i, j)` gives what `curl_at` does.
template <class Real, bool kNearPole, class Cell, class Curl>
struct Flow {
  const Cell& cell;
  const Curl& curl;
  const Geometry<Real>& geometry;

  SPILLWAY_HD const Circle<Real>& circle(int j) const { return geometry.circles[cell.plane() + j]; }
  SPILLWAY_HD Real u(int i, int j) const { return cell(kEastward, i, 0, j); }

  SPILLWAY_HD Real v(int i, int j) const {
    if constexpr (kNearPole) {
      if (cell.plane() + j == 0) return v_at_pole(i, j + 1);
      if (cell.plane() + j == geometry.latitudes) return v_at_pole(i, j - 1);
    }
    return cell(kNorthward, i, 0, j);
  }

  SPILLWAY_HD Real vorticity(int i, int j) const {
    if constexpr (kNearPole) {
      const int64_t face = cell.plane() + j;
      if (j == -1 && face < 0) return 2 * geometry.pole_vorticity[0] - curl(i, j + 2);
      if (face == 0) return geometry.pole_vorticity[0];
      if (face == geometry.latitudes) return geometry.pole_vorticity[1];
      if (j == 2 && face > geometry.latitudes) return 2 * geometry.pole_vorticity[1] - curl(i, j - 2);
    }
    return curl(i, j);
  }

  SPILLWAY_HD Real divergence(int i, int j) const {
    const Circle<Real>& at = circle(j);
    return at.east_gain * (u(i + 1, j) - u(i, j)) + (at.north_gain * v(i, j + 1) - at.south_gain * v(i, j));
  }

  /// How much higher the Bernoulli function is here than in the cell to the west (1, 0) or the south (0, 1). The
  /// wind between the two cancels.
  SPILLWAY_HD Real bernoulli_rise(int i, int j) const {
    const auto squares = [](Real a, Real b, Real c) { return grid::fused(a, a, grid::fused(b, b, c * c)); };
    const Real own = i == 1 ? squares(u(1, 0), v(0, 0), v(0, 1)) : squares(v(0, 1), u(0, 0), u(1, 0));
    const Real other = i == 1 ? squares(u(-1, 0), v(-1, 0), v(-1, 1)) : squares(v(0, -1), u(0, -1), u(1, -1));
    return grid::fused(kGravity, cell(kSurface) - cell(kSurface, -i, 0, -j), Real(0.25) * (own - other));
  }

 private:
  /// The mean of the nearest winds on both sides of the pole. An odd count of longitudes has two opposite cells.
  SPILLWAY_HD Real v_at_pole(int i, int nearest) const {
    const int64_t count = geometry.longitudes;
    const auto turned = [&](int64_t by) {
      return cell(kNorthward, cell.column() + i + by < count ? i + by : i + by - count, 0, nearest);
    };
    return Real(0.5) * cell(kNorthward, i, 0, nearest) - Real(0.25) * (turned(count / 2) + turned((count + 1) / 2));
  }
};

/// With `kFull` it has terrain, viscosity and a tilted axis too.
template <class Real, bool kFull, bool kNearPole>
struct Dynamics : grid::CornerStencil<Real, kFull ? 4 : 3, 2> {
  static constexpr bool kSharesCorners = !kNearPole;  // There is no curl at a pole, or beyond it.
  using State = device::Values<Real, kFull ? 4 : 3>;

  Geometry<Real> geometry;
  Real per_dy;
  Real mean_level;
  Real viscosity;
  Real dt;

  template <class Cell>
  SPILLWAY_HD Real corner(const Cell& cell, int i, int j) const {
    return curl_at(geometry, cell, i, j);
  }

  /// The CPU takes one variable from each call, and only inlining drops the work for the others.
  template <class Cell, class Corners>
  SPILLWAY_INLINED SPILLWAY_HD State operator()(const Cell& cell, const Corners& curls) const {
    const Flow<Real, kNearPole, Cell, Corners> flow{cell, curls, geometry};
    const Real kept = flow.circle(0).kept;
    State next;
    next[kSurface] = grid::fused(dt, surface_tendency(flow), kept * cell.start(kSurface));
    next[kEastward] = grid::fused(dt, eastward_tendency(flow), kept * cell.start(kEastward));
    const bool on_pole = kNearPole && cell.plane() == 0;
    next[kNorthward] = on_pole ? 0 : grid::fused(dt, northward_tendency(flow), kept * cell.start(kNorthward));
    if constexpr (kFull) next[kTerrain] = cell(kTerrain);
    return next;
  }

 private:
  /// `speed` times the absolute vorticity, between the middle two of four corners.
  SPILLWAY_HD static Real carried(Real speed, Real coriolis, Real first, Real second, Real third, Real fourth) {
    const Real centred = grid::fused(7.0 / 12, second + third, grid::fused(-1.0 / 12, first + fourth, coriolis));
    const Real upwinding = Real(1.0 / 12) * grid::fused(-3, third - second, fourth - first);
    return grid::fused(speed, centred, std::fabs(speed) * upwinding);
  }

  template <class Winds>
  SPILLWAY_INLINED SPILLWAY_HD Real surface_tendency(const Winds& flow) const {
    const Circle<Real>& at = flow.circle(0);
    const auto surface = [&](int i, int j) { return flow.cell(kSurface, i, 0, j); };
    const auto excess = [&](int i, int j) {
      return kFull ? surface(i, j) - flow.cell(kTerrain, i, 0, j) : surface(i, j);
    };
    const auto outflow = [&](Real speed, int i, int j, Real per_distance) {
      const Real advected = speed * grid::fused(0.5, excess(i, j), grid::fused(0.5, excess(0, 0), mean_level));
      return kFull ? advected - viscosity * per_distance * (surface(i, j) - surface(0, 0)) : advected;
    };
    const Real zonal = outflow(flow.u(1, 0), 1, 0, at.per_dx) + outflow(-flow.u(0, 0), -1, 0, at.per_dx);
    const Real southward = at.south_gain * outflow(-flow.v(0, 0), 0, -1, per_dy);
    return -grid::fused(at.east_gain, zonal,
                        grid::fused(at.north_gain, outflow(flow.v(0, 1), 0, 1, per_dy), southward));
  }

  template <class Winds>
  SPILLWAY_INLINED SPILLWAY_HD Real eastward_tendency(const Winds& flow) const {
    const Circle<Real>& at = flow.circle(0);
    const Real v = Real(0.25) * ((flow.v(-1, 0) + flow.v(0, 0)) + (flow.v(-1, 1) + flow.v(0, 1)));
    const Real coriolis =
        kFull ? at.coriolis + at.tilted_coriolis * geometry.west_cosines[flow.cell.column()] : at.coriolis;
    const Real turning =
        carried(v, coriolis, flow.vorticity(0, -1), flow.vorticity(0, 0), flow.vorticity(0, 1), flow.vorticity(0, 2));
    const Real inviscid = grid::fused(-at.per_dx, flow.bernoulli_rise(1, 0), turning);
    if constexpr (!kFull) return inviscid;
    return inviscid + viscosity * (at.per_dx * (flow.divergence(0, 0) - flow.divergence(-1, 0)) -
                                   per_dy * (flow.vorticity(0, 1) - flow.vorticity(0, 0)));
  }

  template <class Winds>
  SPILLWAY_INLINED SPILLWAY_HD Real northward_tendency(const Winds& flow) const {
    const Circle<Real>& at = flow.circle(0);
    const Real u = Real(0.25) * ((flow.u(0, -1) + flow.u(0, 0)) + (flow.u(1, -1) + flow.u(1, 0)));
    const Real coriolis = kFull
                              ? at.face_coriolis + at.face_tilted_coriolis * geometry.centre_cosines[flow.cell.column()]
                              : at.face_coriolis;
    const Real turning =
        carried(u, coriolis, flow.vorticity(-1, 0), flow.vorticity(0, 0), flow.vorticity(1, 0), flow.vorticity(2, 0));
    const Real inviscid = -grid::fused(per_dy, flow.bernoulli_rise(0, 1), turning);
    if constexpr (!kFull) return inviscid;
    return inviscid + viscosity * (per_dy * (flow.divergence(0, 0) - flow.divergence(0, -1)) +
                                   at.face_per_dx * (flow.vorticity(1, 0) - flow.vorticity(0, 0)));
  }
};

/// The vorticity at a pole: the circulation of the nearest circle, over the area within it. Each wind is split into
/// multiples of 2^-20 and of 2^-52, whose sums are exact, so that both devices agree in whatever order they add.
template <class Real>
struct PoleVorticity {
  static constexpr device::Loop kLoop = device::Loop::rows;

  struct State {
    double coarse;
    double fine;
  };

  const Real* eastward;
  double gain;
  Real* vorticity;

  SPILLWAY_HD static State identity() { return {0, 0}; }
  SPILLWAY_HD static State combine(State a, State b) { return {a.coarse + b.coarse, a.fine + b.fine}; }
  SPILLWAY_HD State load(int64_t /*row*/, int64_t column) const {
    const double wind = eastward[column];
    const double coarse = (wind + 0x1.8p32) - 0x1.8p32;
    return {coarse, ((wind - coarse) + 1.5) - 1.5};
  }
  SPILLWAY_HD void store(int64_t /*row*/, State sum) const {
    *vorticity = static_cast<Real>(gain * (sum.coarse + sum.fine));
  }
};

}  // namespace spillway::models::sphere
