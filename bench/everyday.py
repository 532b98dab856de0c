"""Twenty everyday numerical programs, from six fields."""

import math

import numpy as np

from programs import program

Array = np.ndarray


# Imaging


@program(
    lambda rng: (
        rng.integers(0, 256, (480, 640, 3), dtype=np.uint8),
        np.array([53.2, 80.1, 67.2], dtype=np.float32),
    ),
    tolerance=1e-4,
)
def colour_distance(photo: Array, target_lab: Array) -> Array:
    """CIE76 distance of each pixel of an sRGB photo from a target colour in Lab space."""
    rgb = photo.astype(np.float32) / 255.0
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    to_xyz = np.array(
        [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]], dtype=np.float32
    )
    white = np.array([0.95047, 1.0, 1.08883], dtype=np.float32)
    xyz = linear @ to_xyz.T / white
    f = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    lightness = 116 * f[..., 1] - 16
    a = 500 * (f[..., 0] - f[..., 1])
    b = 200 * (f[..., 1] - f[..., 2])
    lab = np.stack([lightness, a, b], axis=-1)
    return np.linalg.norm(lab - target_lab, axis=-1)


@program(lambda rng: (np.kron(rng.random((12, 16)), np.ones((25, 25))) + rng.normal(0, 0.1, (300, 400)), 20))
def tv_denoise(noisy: Array, iterations: int) -> Array:
    """Total-variation denoising by Chambolle's dual projection."""
    weight, tau = 0.15, 0.125
    px = np.zeros_like(noisy)
    py = np.zeros_like(noisy)
    u = noisy.copy()
    for _ in range(iterations):
        gx = np.zeros_like(u)
        gy = np.zeros_like(u)
        gx[:, :-1] = np.diff(u, axis=1)
        gy[:-1, :] = np.diff(u, axis=0)
        scale = 1 + tau / weight * np.sqrt(gx**2 + gy**2)
        px = (px + tau / weight * gx) / scale
        py = (py + tau / weight * gy) / scale
        div = px + py
        div[:, 1:] -= px[:, :-1]
        div[1:, :] -= py[:-1, :]
        u = noisy + weight * div
    return u


@program(lambda rng: (rng.random((360, 480)) < 0.07, 180))
def hough_lines(edges: Array, n_angles: int) -> Array:
    """Hough accumulator of straight lines through the pixels of an edge map."""
    height, width = edges.shape
    diagonal = int(math.ceil(math.hypot(height, width)))
    thetas = (np.arange(n_angles) + 0.5) * np.pi / n_angles
    cos_t = np.cos(thetas)
    sin_t = np.sin(thetas)
    votes = np.zeros((2 * diagonal + 1, n_angles), dtype=np.int64)
    for y in range(height):
        for x in range(width):
            if edges[y, x]:
                for t in range(n_angles):
                    rho = int(x * cos_t[t] + y * sin_t[t] + diagonal + 0.5)
                    votes[rho, t] += 1
    return votes


@program(lambda rng: (rng.random((900, 1200)), 0.6))
def label_blobs(image: Array, threshold: float) -> tuple[Array, int]:
    """Labels the 4-connected bright regions of an image by flood fill, and counts them."""
    rows, cols = image.shape
    mask = image > threshold
    labels = np.zeros((rows, cols), dtype=np.int32)
    count = 0
    for i in range(rows):
        for j in range(cols):
            if not mask[i, j] or labels[i, j] != 0:
                continue
            count += 1
            labels[i, j] = count
            stack = [(i, j)]
            while stack:
                r, c = stack.pop()
                for dr, dc in ((-1, 0), (1, 0), (0, -1), (0, 1)):
                    nr, nc = r + dr, c + dc
                    if 0 <= nr < rows and 0 <= nc < cols and mask[nr, nc] and labels[nr, nc] == 0:
                        labels[nr, nc] = count
                        stack.append((nr, nc))
    return labels, count


# Statistics


@program(lambda rng: (np.ceil(rng.weibull(1.4, 400_000) * 900), rng.random(400_000) < 0.7))
def kaplan_meier(days: Array, died: Array) -> tuple[Array, Array, Array]:
    """Kaplan-Meier survival curve of censored follow-up times, with Greenwood standard errors."""
    times, index, leaving = np.unique(days, return_inverse=True, return_counts=True)
    deaths = np.bincount(index, weights=died)
    at_risk = len(days) - np.cumsum(leaving) + leaving
    keep = (deaths > 0) & (at_risk > deaths)
    d, n = deaths[keep], at_risk[keep]
    survival = np.cumprod(1 - d / n)
    stderr = survival * np.sqrt(np.cumsum(d / (n * (n - d))))
    return times[keep], survival, stderr


@program(
    lambda rng: (
        rng.lognormal(5.0, 1.0, (18_000, 1)) * rng.lognormal(0.0, 0.4, (18_000, 42)),
        rng.permutation(42) < 19,
    )
)
def differential_expression(counts: Array, treated: Array) -> tuple[Array, Array]:
    """Log fold change and Welch t statistic of each gene, after median-of-ratios normalisation."""
    log_counts = np.log(counts)
    size_factors = np.exp(np.median(log_counts - log_counts.mean(axis=1, keepdims=True), axis=0))
    expression = np.log2(counts / size_factors + 1)
    case = expression[:, treated]
    control = expression[:, ~treated]
    fold_change = case.mean(axis=1) - control.mean(axis=1)
    variance = case.var(axis=1, ddof=1) / case.shape[1] + control.var(axis=1, ddof=1) / control.shape[1]
    return fold_change, fold_change / np.sqrt(variance)


@program(lambda rng: (rng.normal(12.0, 2.0, (35, 480)) + 0.001 * np.arange(480),))
def mann_kendall(records: Array) -> tuple[Array, Array]:
    """Mann-Kendall trend test of each station's monthly record: z scores and two-sided p values."""
    n_stations, n = records.shape
    z = np.zeros(n_stations)
    p = np.zeros(n_stations)
    sd = math.sqrt(n * (n - 1) * (2 * n + 5) / 18)
    for k in range(n_stations):
        x = records[k]
        s = 0
        for i in range(n - 1):
            for j in range(i + 1, n):
                if x[j] > x[i]:
                    s += 1
                elif x[j] < x[i]:
                    s -= 1
        if s > 0:
            z[k] = (s - 1) / sd
        elif s < 0:
            z[k] = (s + 1) / sd
        p[k] = math.erfc(abs(z[k]) / math.sqrt(2))
    return z, p


# Simulation


@program(lambda rng: (rng.uniform(-0.5, 0.5, 3000), 60.0, 0.005, 250))
def wave_packet(disorder: Array, length: float, dt: float, steps: int) -> tuple[Array, float]:
    """Split-step Fourier evolution of a quantum wave packet at a rough barrier: density and transmission."""
    n = disorder.size
    x = np.linspace(-length / 2, length / 2, n, endpoint=False)
    dx = x[1] - x[0]
    k = 2 * np.pi * np.fft.fftfreq(n, d=dx)
    potential = 18.0 * np.exp(-(x**2) / 0.5) * (1 + 0.2 * disorder)
    psi = np.exp(-((x + 4.0) ** 2) / 2 + 6j * x)
    psi /= np.sqrt(np.sum(np.abs(psi) ** 2) * dx)
    half_kick = np.exp(-0.5j * potential * dt)
    drift = np.exp(-0.5j * k**2 * dt)
    for _ in range(steps):
        psi = half_kick * np.fft.ifft(drift * np.fft.fft(half_kick * psi))
    density = np.abs(psi) ** 2
    return density, float(density[n // 2 :].sum() * dx)


@program(lambda rng: (1 + 0.01 * rng.standard_normal((60, 180, 9)), rng.random((60, 180)) < 0.04, 0.8, 20))
def lattice_boltzmann(initial: Array, solid: Array, tau: float, steps: int) -> tuple[Array, Array]:
    """D2Q9 lattice Boltzmann flow through a porous medium: the final velocity field."""
    cx = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
    cy = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
    weights = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
    opposite = [0, 3, 4, 1, 2, 7, 8, 5, 6]
    f = initial * weights * (1 + 0.15 * cx)
    for _ in range(steps):
        for i in range(9):
            f[:, :, i] = np.roll(f[:, :, i], (cy[i], cx[i]), axis=(0, 1))
        bounced = f[solid][:, opposite]
        rho = f.sum(axis=2)
        ux = (f * cx).sum(axis=2) / rho
        uy = (f * cy).sum(axis=2) / rho
        for i in range(9):
            cu = cx[i] * ux + cy[i] * uy
            equilibrium = weights[i] * rho * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * (ux**2 + uy**2))
            f[:, :, i] += (equilibrium - f[:, :, i]) / tau
        f[solid] = bounced
    ux[solid] = 0
    uy[solid] = 0
    return ux, uy


@program(lambda rng: (rng.exponential(0.5, 300_000), rng.gamma(2.0, 2.2, 300_000), 10))
def call_centre(gaps: Array, service: Array, n_agents: int) -> tuple[Array, float, float]:
    """First-come-first-served queue with several agents: the waits, their mean, and the utilisation."""
    n_calls = len(gaps)
    free_at = np.zeros(n_agents)
    waits = np.empty(n_calls)
    clock = 0.0
    for i in range(n_calls):
        clock += gaps[i]
        agent = 0
        for a in range(1, n_agents):
            if free_at[a] < free_at[agent]:
                agent = a
        start = max(clock, free_at[agent])
        waits[i] = start - clock
        free_at[agent] = start + service[i]
    return waits, waits.mean(), service.sum() / (n_agents * free_at.max())


@program(lambda rng: (rng.uniform(2e4, 5e5, 45), rng.dirichlet(np.ones(45), 45), 0.42, 300))
def regional_seir(population: Array, travel: Array, beta: float, days: int) -> tuple[Array, Array]:
    """SEIR epidemic in towns coupled by travel: daily infectious counts and final attack rates."""
    n = len(population)
    sigma, gamma, away, substeps = 1 / 5.2, 1 / 7.0, 0.05, 4
    dt = 1.0 / substeps
    exposed = np.zeros(n)
    infectious = np.zeros(n)
    infectious[0] = 20.0
    susceptible = population - infectious
    history = np.zeros((days, n))
    for day in range(days):
        contact = beta * (0.45 if 60 <= day < 120 else 1.0)
        for _ in range(substeps):
            prevalence = infectious / population
            for i in range(n):
                imported = 0.0
                for j in range(n):
                    imported += travel[i, j] * prevalence[j]
                infections = contact * ((1 - away) * prevalence[i] + away * imported) * susceptible[i] * dt
                onsets = sigma * exposed[i] * dt
                susceptible[i] -= infections
                exposed[i] += infections - onsets
                infectious[i] += onsets - gamma * infectious[i] * dt
        history[day] = infectious
    return history, 1 - susceptible / population


# Finance


@program(
    lambda rng: (
        rng.standard_normal((12_000, 4)),
        rng.standard_normal((12_000, 350)),
        rng.integers(0, 4, 350),
        rng.uniform(-2.8, -1.6, 350),
        rng.lognormal(13.0, 0.8, 350),
    )
)
def credit_risk(
    factors: Array, shocks: Array, sector: Array, default_point: Array, exposure: Array
) -> tuple[float, float, Array]:
    """Gaussian-copula loan losses: 99% value at risk, expected shortfall, and each loan's part in it."""
    correlation, recovery = 0.22, 0.4
    assets = math.sqrt(correlation) * factors[:, sector] + math.sqrt(1 - correlation) * shocks
    losses = (assets < default_point) * exposure * (1 - recovery)
    total = losses.sum(axis=1)
    var = np.percentile(total, 99)
    tail = total > var
    return var, total[tail].mean(), losses[tail].mean(axis=0)


@program(lambda rng: (rng.uniform(88, 108, 4500), rng.uniform(0.02, 0.07, 4500), rng.integers(4, 61, 4500)))
def bond_yields(price: Array, coupon: Array, n_payments: Array) -> tuple[Array, Array, Array]:
    """Yield to maturity of semi-annual bonds by Newton's method, with modified duration and convexity."""
    period = np.arange(1, n_payments.max() + 1)
    cash = np.where(period <= n_payments[:, None], 100 * coupon[:, None] / 2, 0.0)
    cash[np.arange(len(price)), n_payments - 1] += 100
    ytm = coupon.copy()
    for _ in range(7):
        present = cash / (1 + ytm[:, None] / 2) ** period
        slope = -(present * period / 2).sum(axis=1) / (1 + ytm / 2)
        ytm -= (present.sum(axis=1) - price) / slope
    duration = -slope / price
    convexity = (present * period * (period + 1)).sum(axis=1) / (4 * price * (1 + ytm / 2) ** 2)
    return ytm, duration, convexity


@program(
    lambda rng: (0.01 * rng.standard_t(6, 3780), np.linspace(0.01, 0.12, 23), np.linspace(0.6, 0.96, 28))
)
def garch_grid(returns: Array, alphas: Array, betas: Array) -> tuple[Array, float, float]:
    """Fits GARCH(1, 1) by grid search with variance targeting: likelihood surface and best parameters."""
    resid = returns - returns.mean()
    long_run = resid.var()
    surface = np.zeros((len(alphas), len(betas)))
    best, best_alpha, best_beta = -np.inf, 0.0, 0.0
    for i, alpha in enumerate(alphas):
        for j, beta in enumerate(betas):
            if alpha + beta >= 0.999:
                continue
            omega = long_run * (1 - alpha - beta)
            variance = long_run
            loglik = 0.0
            for r in resid:
                loglik -= 0.5 * (math.log(2 * math.pi * variance) + r * r / variance)
                variance = omega + alpha * r * r + beta * variance
            surface[i, j] = loglik
            if loglik > best:
                best, best_alpha, best_beta = loglik, alpha, beta
    return surface, best_alpha, best_beta


# Machine learning


@program(
    lambda rng: (
        rng.normal(0.0, 1.0, (20_000, 30)).astype(np.float32),
        rng.integers(0, 7, 20_000),
        rng.normal(0.0, 1.2, (15_000, 30)).astype(np.float32),
        7,
    ),
    tolerance=1e-4,
)
def naive_bayes(x_train: Array, y_train: Array, x_test: Array, n_classes: int) -> Array:
    """Fits Gaussian naive Bayes and returns the class probabilities of the test rows."""
    means = np.array([x_train[y_train == c].mean(axis=0) for c in range(n_classes)])
    variances = np.array([x_train[y_train == c].var(axis=0) for c in range(n_classes)]) + 1e-6
    priors = (np.bincount(y_train, minlength=n_classes) / len(y_train)).astype(np.float32)
    distance = ((x_test[:, None, :] - means) ** 2 / variances).sum(axis=2)
    log_joint = np.log(priors) - 0.5 * (distance + np.log(2 * np.pi * variances).sum(axis=1))
    proba = np.exp(log_joint - log_joint.max(axis=1, keepdims=True))
    return proba / proba.sum(axis=1, keepdims=True)


@program(lambda rng: (rng.integers(0, 32, (6500, 12)), rng.normal(3.0, 1.0, 6500), 32, 30))
def boosted_stumps(binned: Array, target: Array, n_bins: int, rounds: int) -> tuple[Array, Array]:
    """Gradient boosting of one-split trees on binned features: fitted values and feature importances."""
    n, n_features = binned.shape
    prediction = np.full(n, target.mean())
    importance = np.zeros(n_features)
    for _ in range(rounds):
        residual = target - prediction
        total = residual.sum()
        best_gain, best_feature, best_bin, left_value, right_value = 0.0, 0, 0, 0.0, 0.0
        for f in range(n_features):
            sums = np.zeros(n_bins)
            counts = np.zeros(n_bins)
            for i in range(n):
                b = binned[i, f]
                sums[b] += residual[i]
                counts[b] += 1
            left_sum, left_n = 0.0, 0.0
            for b in range(n_bins - 1):
                left_sum += sums[b]
                left_n += counts[b]
                right_sum, right_n = total - left_sum, n - left_n
                if left_n < 20 or right_n < 20:
                    continue
                gain = left_sum**2 / left_n + right_sum**2 / right_n - total**2 / n
                if gain > best_gain:
                    best_gain, best_feature, best_bin = gain, f, b
                    left_value, right_value = left_sum / left_n, right_sum / right_n
        prediction += 0.1 * np.where(binned[:, best_feature] <= best_bin, left_value, right_value)
        importance[best_feature] += best_gain
    return prediction, importance / importance.sum()


@program(
    lambda rng: (
        rng.integers(0, 600, 22_000),
        rng.integers(0, 950, 22_000),
        rng.integers(1, 6, 22_000).astype(np.float64),
        rng.normal(0, 0.1, (600, 12)),
        rng.normal(0, 0.1, (950, 12)),
        4,
    )
)
def ratings_sgd(
    users: Array, items: Array, ratings: Array, user_init: Array, item_init: Array, epochs: int
) -> tuple[Array, Array, float]:
    """Matrix-factorisation recommender trained by SGD: both factors and the last epoch's RMSE."""
    p = user_init.copy()
    q = item_init.copy()
    rate, reg = 0.01, 0.05
    mean = ratings.mean()
    squared_error = 0.0
    for _ in range(epochs):
        squared_error = 0.0
        for u, i, rating in zip(users, items, ratings):
            estimate = mean
            for k in range(p.shape[1]):
                estimate += p[u, k] * q[i, k]
            error = rating - estimate
            squared_error += error**2
            for k in range(p.shape[1]):
                pu, qi = p[u, k], q[i, k]
                p[u, k] = pu + rate * (error * qi - reg * pu)
                q[i, k] = qi + rate * (error * pu - reg * qi)
    return p, q, math.sqrt(squared_error / len(ratings))


# Dynamic programming


@program(lambda rng: (np.sort(rng.lognormal(0.0, 0.4, 5)), rng.dirichlet(np.ones(5), 5), 220, 100))
def savings_policy(income: Array, transition: Array, n_grid: int, iterations: int) -> tuple[Array, Array]:
    """Value function iteration for a household saving against income risk: value and savings policy."""
    discount, interest = 0.92, 0.03
    assets = np.linspace(0.0, 15.0, n_grid)
    consumption = income[:, None, None] + (1 + interest) * assets[None, :, None] - assets[None, None, :]
    utility = np.full(consumption.shape, -np.inf)
    feasible = consumption > 0
    utility[feasible] = np.log(consumption[feasible])
    value = np.zeros((len(income), n_grid))
    for _ in range(iterations):
        candidates = utility + discount * (transition @ value)[:, None, :]
        new_value = candidates.max(axis=2)
        change = np.abs(new_value - value).max()
        value = new_value
        if change < 1e-6:
            break
    return value, assets[candidates.argmax(axis=2)]


@program(lambda rng: (np.repeat(rng.normal(0, 2, 15), 140) + rng.standard_normal(2100), 15.0))
def changepoints(signal: Array, penalty: float) -> tuple[Array, float]:
    """Optimal partition of a signal into constant pieces: the fitted steps and their penalised cost."""
    n = len(signal)
    s1 = np.zeros(n + 1)
    s2 = np.zeros(n + 1)
    s1[1:] = np.cumsum(signal)
    s2[1:] = np.cumsum(signal**2)
    best = np.full(n + 1, np.inf)
    best[0] = -penalty
    previous = np.zeros(n + 1, dtype=np.int64)
    for end in range(1, n + 1):
        for start in range(end):
            total = s1[end] - s1[start]
            cost = best[start] + s2[end] - s2[start] - total * total / (end - start) + penalty
            if cost < best[end]:
                best[end] = cost
                previous[end] = start
    fitted = np.empty(n)
    end = n
    while end > 0:
        start = previous[end]
        fitted[start:end] = signal[start:end].mean()
        end = start
    return fitted, best[n]


@program(lambda rng: (rng.integers(0, 4, 270), 3))
def rna_folding(sequence: Array, min_loop: int) -> tuple[int, Array]:
    """Nussinov's most base pairs in an RNA strand (A, C, G, U as 0 to 3), with the whole table."""
    n = len(sequence)
    table = np.zeros((n, n), dtype=np.int32)
    for span in range(min_loop + 1, n):
        for i in range(n - span):
            j = i + span
            best = max(table[i + 1, j], table[i, j - 1])
            a, b = sequence[i], sequence[j]
            if a + b == 3 or (a == 2 and b == 3) or (a == 3 and b == 2):
                best = max(best, table[i + 1, j - 1] + 1)
            for k in range(i + 1, j):
                best = max(best, table[i, k] + table[k + 1, j])
            table[i, j] = best
    return int(table[0, n - 1]), table
