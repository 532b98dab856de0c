"""Twenty everyday numerical programs that nothing has been tuned to. Keep it so."""

import math

import numpy as np

from programs import program

Array = np.ndarray


# Imaging


@program(lambda rng: (rng.random((620, 830)), 0.05))
def harris_corners(image: Array, k: float) -> Array:
    """Harris corner response, with a binomial window on the structure tensor."""
    gy, gx = np.gradient(image)
    smoothed = []
    for product in (gx * gx, gy * gy, gx * gy):
        p = np.pad(product, 1, mode="edge")
        rows = (p[:-2] + 2 * p[1:-1] + p[2:]) / 4
        smoothed.append((rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 4)
    sxx, syy, sxy = smoothed
    return sxx * syy - sxy**2 - k * (sxx + syy) ** 2


@program(
    lambda rng: (
        rng.integers(300, 4000, (12, 480, 640)).astype(np.uint16),
        rng.normal(100, 4, (480, 640)).astype(np.float32),
        rng.uniform(2500, 3200, (480, 640)).astype(np.float32),
    ),
    tolerance=1e-4,
)
def calibrate_frames(frames: Array, dark: Array, flat: Array) -> tuple[Array, Array]:
    """Dark and flat-field correction of camera frames, giving the stacked image and its noise map."""
    gain = flat - dark
    gain /= gain.mean()
    corrected = (frames.astype(np.float32) - dark) / gain
    corrected = np.clip(corrected, 0, 4095)
    corrected /= corrected.mean(axis=(1, 2), keepdims=True)
    return corrected.mean(axis=0), corrected.std(axis=0, ddof=1)


@program(lambda rng: (rng.integers(0, 256, (1200, 1750)).astype(np.uint8),))
def floyd_steinberg(gray: Array) -> Array:
    """Dither a greyscale image to black and white by integer error diffusion."""
    h, w = gray.shape
    work = gray.astype(np.int64)
    out = np.zeros((h, w), dtype=np.uint8)
    for y in range(h):
        carry = 0
        for x in range(w):
            error = int(work[y, x]) + carry
            if error > 127:
                out[y, x] = 255
                error -= 255
            carry = error * 7 // 16
            if y + 1 < h:
                if x > 0:
                    work[y + 1, x - 1] += error * 3 // 16
                work[y + 1, x] += error * 5 // 16
                if x + 1 < w:
                    work[y + 1, x + 1] += error // 16
    return out


@program(lambda rng: (rng.random((90, 221)), np.linspace(0.3, 179.3, 90), 150))
def back_projection(sinogram: Array, angles: Array, size: int) -> Array:
    """Back-project a parallel-beam CT sinogram, interpolating along the detector."""
    n_angles, n_bins = sinogram.shape
    image = np.zeros((size, size))
    centre = (size - 1) / 2
    for a in range(n_angles):
        theta = math.radians(angles[a])
        c, s = math.cos(theta), math.sin(theta)
        for i in range(size):
            for j in range(size):
                t = (j - centre) * c + (i - centre) * s + (n_bins - 1) / 2
                k = int(math.floor(t))
                if 0 <= k < n_bins - 1:
                    frac = t - k
                    image[i, j] += (1 - frac) * sinogram[a, k] + frac * sinogram[a, k + 1]
    return image * math.pi / (2 * n_angles)


# Statistics


@program(lambda rng: (np.sort(rng.uniform(0, 300, 730)), rng.normal(12, 0.3, 730), np.linspace(0.02, 3, 900)))
def lomb_scargle(t: Array, magnitude: Array, freqs: Array) -> Array:
    """Normalised Lomb-Scargle periodogram of an unevenly sampled light curve."""
    y = magnitude - magnitude.mean()
    omega = 2 * np.pi * freqs[:, None]
    tau = np.arctan2(np.sin(2 * omega * t).sum(axis=1), np.cos(2 * omega * t).sum(axis=1)) / 2
    phase = omega * t - tau[:, None]
    c, s = np.cos(phase), np.sin(phase)
    power = (c @ y) ** 2 / np.sum(c**2, axis=1) + (s @ y) ** 2 / np.sum(s**2, axis=1)
    return power / (2 * y.var())


@program(
    lambda rng: (
        np.where(rng.random(850_000) < 0.04, np.nan, rng.normal(3.0, 1.5, 850_000)),
        rng.integers(0, 37, 850_000),
    )
)
def one_way_anova(values: Array, group: Array) -> tuple[float, Array, Array]:
    """One-way ANOVA F statistic with group means and standard errors, dropping missing values."""
    ok = ~np.isnan(values)
    y, g = values[ok], group[ok]
    counts = np.bincount(g)
    means = np.bincount(g, weights=y) / counts
    within = np.bincount(g, weights=(y - means[g]) ** 2)
    between = np.sum(counts * (means - y.mean()) ** 2)
    k = len(counts)
    f = (between / (k - 1)) / (within.sum() / (len(y) - k))
    return f, means, np.sqrt(within / (counts - 1) / counts)


@program(lambda rng: (rng.uniform(0, 1000, 2100), rng.uniform(0, 800, 2100), rng.random(2100), 25.0, 18))
def semivariogram(x: Array, y: Array, z: Array, lag: float, n_lags: int) -> tuple[Array, Array]:
    """Empirical semivariogram of scattered soil samples, with the number of pairs at each lag."""
    n = len(z)
    gamma = np.zeros(n_lags)
    pairs = np.zeros(n_lags, dtype=np.int64)
    for i in range(n - 1):
        xi, yi, zi = x[i], y[i], z[i]
        for j in range(i + 1, n):
            b = int(math.hypot(x[j] - xi, y[j] - yi) / lag)
            if b < n_lags:
                gamma[b] += (z[j] - zi) ** 2
                pairs[b] += 1
    return gamma / (2 * np.maximum(pairs, 1)), pairs


# Simulation


@program(lambda rng: (rng.uniform(0, 2 * np.pi, 3500), rng.normal(0, 1, 3500), 2.2, 0.02, 220))
def kuramoto(phases: Array, omega: Array, coupling: float, dt: float, steps: int) -> tuple[Array, Array]:
    """Mean-field Kuramoto oscillators: the final phases and the history of the order parameter."""
    theta = phases.copy()
    order = np.empty(steps)
    for step in range(steps):
        z = np.mean(np.exp(1j * theta))
        order[step] = np.abs(z)
        theta += dt * (omega + coupling * order[step] * np.sin(np.angle(z) - theta))
    return theta, order


@program(lambda rng: (rng.integers(0, 2, (90, 90)) * 2 - 1, rng.random((250, 90, 90)), 2.35))
def ising_metropolis(start: Array, uniforms: Array, temperature: float) -> tuple[Array, Array]:
    """Metropolis sweeps of a periodic 2-D Ising model, recording the magnetisation after each."""
    spins = start.copy()
    n = spins.shape[0]
    sweeps = uniforms.shape[0]
    magnetisation = np.zeros(sweeps)
    for sweep in range(sweeps):
        for i in range(n):
            up, down = (i - 1) % n, (i + 1) % n
            for j in range(n):
                field = spins[up, j] + spins[down, j] + spins[i, j - 1] + spins[i, (j + 1) % n]
                delta = 2 * int(spins[i, j] * field)
                if delta <= 0 or uniforms[sweep, i, j] < math.exp(-delta / temperature):
                    spins[i, j] *= -1
        magnetisation[sweep] = spins.mean()
    return spins, magnetisation


@program(
    lambda rng: (
        rng.exponential(7.0, (3650, 560)) * (rng.random((3650, 560)) < 0.35),
        2.5 + 2.0 * np.sin(2 * np.pi * np.arange(3650) / 365),
        rng.uniform(80, 250, 560),
        0.08,
    )
)
def rainfall_runoff(rain: Array, pet: Array, capacity: Array, recession: float) -> tuple[Array, Array]:
    """Daily soil-bucket and linear-reservoir model: total river flow and each catchment's peak."""
    days, catchments = rain.shape
    flow = np.zeros(days)
    peak = np.zeros(catchments)
    for c in range(catchments):
        cap = capacity[c]
        soil = 0.5 * cap
        store = 0.0
        highest = 0.0
        for d in range(days):
            soil += rain[d, c] - pet[d] * soil / cap
            if soil > cap:
                store += soil - cap
                soil = cap
            q = recession * store
            store -= q
            flow[d] += q
            if q > highest:
                highest = q
        peak[c] = highest
    return flow, peak


# Finance


@program(lambda rng: (rng.normal(0.0004, 0.015, (2520, 340)), 126, 34, 0.001))
def momentum_backtest(returns: Array, lookback: int, held: int, cost: float) -> tuple[Array, float]:
    """Equity curve and Sharpe ratio of a long-short momentum strategy after trading costs."""
    log_price = np.cumsum(np.log1p(returns), axis=0)
    signal = log_price[lookback:-1] - log_price[: -lookback - 1]
    ranks = signal.argsort(axis=1).argsort(axis=1)
    n_assets = returns.shape[1]
    weights = ((ranks >= n_assets - held).astype(float) - (ranks < held)) / held
    turnover = np.abs(np.diff(weights, axis=0, prepend=0.0)).sum(axis=1)
    pnl = (weights * returns[lookback + 1 :]).sum(axis=1) - cost * turnover
    return np.cumprod(1 + pnl), np.sqrt(252) * pnl.mean() / pnl.std()


@program(
    lambda rng: (
        rng.lognormal(10.7, 0.8, 400_000),
        rng.integers(0, 5, 400_000),
        np.array([0.0, 11_000, 44_725, 95_375, 182_100, 231_250, 578_125]),
        np.array([0.10, 0.12, 0.22, 0.24, 0.32, 0.35, 0.37]),
    )
)
def income_tax(income: Array, children: Array, brackets: Array, rates: Array) -> tuple[Array, float]:
    """Household tax under progressive brackets and a child credit, and the Gini index of net income."""
    taxable = np.maximum(income - 13_850, 0)
    widths = np.append(np.diff(brackets), np.inf)
    tax = (np.clip(taxable[:, None] - brackets, 0, widths) * rates).sum(axis=1)
    credit = np.maximum(2000 * children - 0.05 * np.maximum(income - 200_000, 0), 0)
    tax = np.where(income > 2500, np.maximum(tax - credit, -1600 * children), 0.0)
    net = np.sort(income - tax)
    n = net.size
    gini = 2 * np.sum(np.arange(1, n + 1) * net) / (n * net.sum()) - (n + 1) / n
    return tax, gini


@program(
    lambda rng: (
        rng.uniform(8e4, 6e5, 7900),
        rng.uniform(0.025, 0.075, 7900),
        rng.choice(np.array([180, 240, 360]), 7900),
        0.06,
    )
)
def mortgage_pool(balances: Array, rates: Array, terms: Array, cpr: float) -> tuple[Array, Array, float]:
    """Monthly interest and principal of a mortgage pool with prepayment, and its average life in years."""
    months = terms.max()
    interest = np.zeros(months)
    principal = np.zeros(months)
    for i in range(len(balances)):
        balance = balances[i]
        r = rates[i] / 12
        payment = balance * r / (1 - (1 + r) ** (-terms[i]))
        for m in range(terms[i]):
            smm = 1 - (1 - cpr * min((m + 1) / 30, 1.0)) ** (1 / 12)
            due = balance * r
            paid = payment - due
            paid += smm * (balance - paid)
            interest[m] += due
            principal[m] += paid
            balance -= paid
            payment *= 1 - smm
    life = np.sum(np.arange(1, months + 1) * principal) / principal.sum() / 12
    return interest, principal, life


# Machine learning


@program(lambda rng: (rng.random((640, 450)), rng.random((640, 12)) + 0.1, rng.random((12, 450)) + 0.1, 25))
def nmf(data: Array, w0: Array, h0: Array, iterations: int) -> tuple[Array, Array, float]:
    """Non-negative matrix factorisation by multiplicative updates, with the residual norm."""
    w, h = w0.copy(), h0.copy()
    for _ in range(iterations):
        h *= (w.T @ data) / (w.T @ w @ h + 1e-9)
        w *= (data @ h.T) / (w @ (h @ h.T) + 1e-9)
    return w, h, np.linalg.norm(data - w @ h)


@program(
    lambda rng: (rng.random((450, 450), np.float32), rng.normal(size=(450, 2)).astype(np.float32), 12),
    tolerance=1e-4,
)
def tsne_steps(affinity: Array, start: Array, steps: int) -> tuple[Array, float]:
    """Gradient steps of exact t-SNE with momentum: the embedding and its KL divergence."""
    p = affinity + affinity.T
    np.fill_diagonal(p, 0)
    p = np.maximum(p / p.sum(), 1e-12)
    y = start.copy()
    velocity = np.zeros_like(y)
    for _ in range(steps):
        squares = np.sum(y**2, axis=1)
        kernel = 1 / (1 + squares[:, None] + squares[None, :] - 2 * y @ y.T)
        np.fill_diagonal(kernel, 0)
        q = np.maximum(kernel / kernel.sum(), 1e-12)
        force = (p - q) * kernel
        gradient = 4 * (force.sum(axis=1, keepdims=True) * y - force @ y)
        velocity = 0.5 * velocity - 50 * gradient
        y = y + velocity
        y -= y.mean(axis=0)
    return y, np.sum(p * np.log(p / q))


@program(lambda rng: (rng.normal(0, 1, (1300, 55)), rng.normal(0, 1, 1300), 0.015, 16))
def lasso_descent(x: Array, y: Array, alpha: float, sweeps: int) -> Array:
    """Lasso coefficients by cyclic coordinate descent with soft thresholding."""
    n, p = x.shape
    beta = np.zeros(p)
    residual = y - y.mean()
    norms = (x**2).sum(axis=0) / n
    for _ in range(sweeps):
        for j in range(p):
            rho = 0.0
            for i in range(n):
                rho += x[i, j] * residual[i]
            rho = rho / n + norms[j] * beta[j]
            if rho > alpha:
                new = (rho - alpha) / norms[j]
            elif rho < -alpha:
                new = (rho + alpha) / norms[j]
            else:
                new = 0.0
            change = new - beta[j]
            for i in range(n):
                residual[i] -= change * x[i, j]
            beta[j] = new
    return beta


# Dynamic programming


@program(lambda rng: (rng.integers(5, 120, 236),))
def matrix_chain(dims: Array) -> tuple[int, Array]:
    """Fewest scalar multiplications for a chain of matrices, and the table of best splits."""
    n = len(dims) - 1
    cost = np.zeros((n, n), dtype=np.int64)
    split = np.zeros((n, n), dtype=np.int64)
    for length in range(2, n + 1):
        for i in range(n - length + 1):
            j = i + length - 1
            outer = dims[i] * dims[j + 1]
            best = -1
            for k in range(i, j):
                candidate = cost[i, k] + cost[k + 1, j] + outer * dims[k + 1]
                if best < 0 or candidate < best:
                    best = candidate
                    split[i, j] = k
            cost[i, j] = best
    return cost[0, n - 1], split


@program(lambda rng: (rng.integers(10, 1000, (16, 16)),))
def held_karp(distance: Array) -> int:
    """Length of the shortest round trip through all the cities, by dynamic programming over subsets."""
    n = distance.shape[0]
    unreached = 10**9
    best = np.full((1 << n, n), unreached, dtype=np.int64)
    best[1, 0] = 0
    for mask in range(1, 1 << n, 2):
        for last in range(n):
            here = best[mask, last]
            if here == unreached:
                continue
            for city in range(n):
                if mask & (1 << city):
                    continue
                extended = mask | (1 << city)
                length = here + distance[last, city]
                if length < best[extended, city]:
                    best[extended, city] = length
    return (best[-1, 1:] + distance[1:, 0]).min()


@program(lambda rng: (rng.dirichlet(np.ones(60)), 400, 104, 75.0, 0.4, 9.0))
def inventory_control(
    demand_pmf: Array, capacity: int, weeks: int, setup: float, holding: float, shortage: float
) -> tuple[Array, Array]:
    """Least expected cost and weekly order quantities for a stock with random demand and lost sales."""
    stock = np.arange(capacity + 1)
    net = stock[:, None] - np.arange(len(demand_pmf))
    left = np.maximum(net, 0)
    weekly = (holding * left + shortage * np.maximum(-net, 0)) @ demand_pmf
    quantity = stock[None, :] - stock[:, None]
    ordering = np.where(quantity > 0, setup + 2.0 * quantity, 0.0)
    ordering[quantity < 0] = np.inf
    value = np.zeros(capacity + 1)
    orders = np.zeros((weeks, capacity + 1), dtype=int)
    for week in reversed(range(weeks)):
        total = ordering + (weekly + 0.995 * value[left] @ demand_pmf)
        target = total.argmin(axis=1)
        value = total[stock, target]
        orders[week] = target - stock
    return value, orders


@program(lambda rng: (rng.uniform(0.02, 0.6, 4800), rng.integers(1, 6, 4800)))
def weighted_vote(support: Array, votes: Array) -> tuple[Array, float]:
    """Exact distribution of a weighted vote among independent voters, and the chance of 31% or more."""
    total = int(votes.sum())
    pmf = np.zeros(total + 1)
    pmf[0] = 1.0
    for p, v in zip(support, votes):
        shifted = pmf[:-v] * p
        pmf *= 1 - p
        pmf[v:] += shifted
    return pmf, pmf[math.ceil(0.31 * total) :].sum()
