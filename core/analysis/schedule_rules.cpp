#include "core/analysis/schedule_rules.h"

#include "core/conventions/terms.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// The keys of each scheduler that we can follow. A class of the user's with further keys is not that
/// scheduler.
constexpr std::pair<std::string_view, std::string_view> kSchedulerKeys[] = {
    {"StepLR", "step_size gamma"},
    {"MultiStepLR", "milestones gamma"},
    {"ExponentialLR", "gamma"},
    {"ConstantLR", "factor total_iters"},
    {"LinearLR", "start_factor end_factor total_iters"},
    {"PolynomialLR", "power total_iters"},
    {"CosineAnnealingLR", "T_max eta_min"},
    {"CosineAnnealingWarmRestarts", "T_0 T_i T_mult T_cur eta_min"},
    {"OneCycleLR", "total_steps _schedule_phases _anneal_func_type anneal_func cycle_momentum use_beta1"},
    {"CyclicLR",
        "max_lrs total_size step_ratio mode gamma scale_mode scale_fn _scale_fn_custom cycle_momentum "
        "use_beta1 base_momentums max_momentums"},
    {"SequentialLR", "_schedulers _milestones"},
    {"ChainedScheduler", "_schedulers"},
};

/// Falls from 1 to 0 as `progress` goes from 0 to 1.
double halfCosine(double progress)
{
    return (1 + std::cos(std::numbers::pi * progress)) / 2;
}

double numberIn(const Datum& value, std::string_view key, double least = 0)
{
    if (const auto number = value.number(); number && std::isfinite(*number) && *number >= least) {
        return *number;
    }
    throw Error(fmt::format("The file has no usable {}.", key));
}

const Datum::List& listIn(const Datum& state, std::string_view key)
{
    if (const auto* list = state[key].get<Datum::List>(); list != nullptr && !list->empty()) {
        return *list;
    }
    throw Error(fmt::format("The file has no usable {}.", key));
}

void requireKnownScheduler(const std::string& kind, const Datum& state)
{
    if (kind == "LambdaLR" || kind == "MultiplicativeLR") {
        throw Error("The rate comes from a Python function, which is not saved.");
    }
    if (kind == "ReduceLROnPlateau") {
        throw Error("The rate falls when a metric stalls, so it has no plan.");
    }
    const auto* known =
        std::ranges::find(kSchedulerKeys, kind, &std::pair<std::string_view, std::string_view>::first);
    if (known == std::end(kSchedulerKeys) || state.get<Datum::Map>() == nullptr) {
        throw Error("It is none of PyTorch's schedulers, so its formula is not known.");
    }
    const auto keys = split(known->second, ' ');
    for (const auto& [key, value] : *state.get<Datum::Map>()) {
        if (std::ranges::find(keys, key) == keys.end()
            && !isOneOf(key,
                {"base_lrs", "last_epoch", "_last_lr", "_step_count", "verbose", "optimizer", "_is_initial",
                    "_get_lr_called_within_step"})) {
            throw Error(fmt::format(
                "It is like {}, but that has no key {}, so its formula is not known.", kind, key));
        }
    }
}

RateRule multiStepRule(const Datum& state, double base, double now)
{
    std::map<double, double> drops;
    if (const auto* counts = state["milestones"].get<Datum::Map>()) {
        for (const auto& [step, count] : *counts) {
            drops[numberIn(parseUnsigned(step.ends_with(".0") ? beforeLast(step, '.') : step),
                "milestones")] += numberIn(count, "milestones");
        }
    } else {
        for (const auto& step : listIn(state, "milestones")) {
            drops[numberIn(step, "milestones")] += 1;
        }
    }
    for (double total = 0; auto& [step, count] : drops) {
        count = total += count;
    }
    return {[=, gamma = numberIn(state["gamma"], "gamma")](double step) {
                const auto next = drops.upper_bound(step);
                return next == drops.begin() ? base : base * std::pow(gamma, std::prev(next)->second);
            },
        1.25 * std::max(now, drops.empty() ? 0 : drops.rbegin()->first), false, 0};
}

RateRule restartsRule(const Datum& state, double base, double now)
{
    const auto cycleAt = [first = numberIn(state["T_0"], "T_0", 1),
                             growth = std::floor(numberIn(state["T_mult"], "T_mult", 1))](double step) {
        double start = growth == 1 ? step - std::fmod(step, first) : 0;
        double length = first;
        while (growth > 1 && start + length <= step) {
            start += length;
            length *= growth;
        }
        return std::pair(start, length);
    };
    const auto [start, length] = cycleAt(now);
    return {[=, least = numberIn(state["eta_min"], "eta_min")](double step) {
                const auto cycle = cycleAt(step);
                return std::lerp(least, base, halfCosine((step - cycle.first) / cycle.second));
            },
        start + length + cycleAt(start + length).second};
}

RateRule oneCycleRule(const Datum& state, const ParamGroup* settings)
{
    if (settings == nullptr) {
        throw Error("Its rates are kept in the optimizer, which is not in this file.");
    }
    const auto annealing = state["_anneal_func_type"].text() + state["anneal_func"].text();
    const bool isLinear = annealing.starts_with("linear") || contains(annealing, "_annealing_linear");
    if (!isLinear && !annealing.starts_with("cos") && !contains(annealing, "_annealing_cos")) {
        throw Error("The file does not say whether it anneals by a line or a cosine.");
    }
    std::vector<std::array<double, 3>> phases;
    for (const auto& phase : listIn(state, "_schedule_phases")) {
        const auto rate = [&](const char* key) {
            return numberIn(settings->setting(phase[key].text()), phase[key].text());
        };
        phases.push_back({numberIn(phase["end_step"], "end_step", -2), rate("start_lr"), rate("end_lr")});
    }
    return {[=](double step) {
                std::size_t at = 0;
                while (at + 1 < phases.size() && step > phases[at][0]) {
                    ++at;
                }
                const double start = at == 0 ? 0 : phases[at - 1][0];
                const double progress = (step - start) / (phases[at][0] - start);
                return std::lerp(
                    phases[at][2], phases[at][1], isLinear ? 1 - progress : halfCosine(progress));
            },
        numberIn(state["total_steps"], "total_steps", 1) - 1, true};
}

RateRule cyclicRule(const Datum& state, double base, double peak, double now)
{
    const auto mode = state["mode"].text();
    if (!state["_scale_fn_custom"].isBlank() || !isOneOf(mode, {"triangular", "triangular2", "exp_range"})
        || (state["scale_mode"].text() == "cycle") == (mode == "exp_range")) {
        throw Error("Its cycles are scaled by a Python function, which is not saved.");
    }
    const double length = numberIn(state["total_size"], "total_size", 1);
    return {[=, rising = numberIn(state["step_ratio"], "step_ratio"),
                gamma = mode == "exp_range" ? numberIn(state["gamma"], "gamma") : 1,
                halves = mode == "triangular2"](double step) {
                const double cycle = std::floor(step / length);
                const double phase = step / length - cycle;
                const double height = phase <= rising ? phase / rising : (1 - phase) / (1 - rising);
                return base
                    + (peak - base) * height * (halves ? std::pow(0.5, cycle) : std::pow(gamma, step));
            },
        (std::floor(now / length) + 2) * length};
}

RateRule sequentialRule(const std::vector<RateRule>& parts, const std::vector<double>& starts)
{
    return {[=](double step) {
                const auto at =
                    static_cast<std::size_t>(std::ranges::upper_bound(starts, step) - starts.begin()) - 1;
                return parts[at].rateAt(step - starts[at]);
            },
        starts.back() + parts.back().horizon, parts.back().ends};
}

/// Each part scales what the one before left, step by step, so there is no closed form.
RateRule chainedRule(const std::vector<RateRule>& parts, double base)
{
    constexpr double kMostChainedSteps = 5e6;
    double first = base;
    for (const auto& part : parts) {
        first = part.floor && base > 0 ? first * part.rateAt(0) / base : part.rateAt(0);
    }
    const auto& longest = *std::ranges::max_element(parts, {}, &RateRule::horizon);
    return {[=, reached = 0.0, rate = first](double step) mutable {
                if (step > kMostChainedSteps) {
                    throw Error("A chain of schedulers is followed for five million steps at most.");
                }
                if (step < reached) {
                    std::tie(reached, rate) = std::pair(0.0, first);
                }
                while (reached < step) {
                    throwIfCancelled();
                    reached += 1;
                    for (const auto& part : parts) {
                        const double floor = part.floor.value_or(0);
                        const double before = part.rateAt(reached - 1) - floor;
                        const double after = part.rateAt(reached) - floor;
                        rate = !part.floor ? after
                            : before == 0  ? rate + after
                                           : floor + (rate - floor) * after / before;
                    }
                }
                return rate;
            },
        longest.horizon, longest.ends};
}

RateRule compoundRule(
    const std::string& kind, const Datum& state, std::size_t group, const ParamGroup* settings, double now)
{
    std::vector<double> starts{0};
    const auto& members = listIn(state, "_schedulers");
    if (kind == "SequentialLR" && members.size() > 1) {
        for (const auto& milestone : listIn(state, "_milestones")) {
            starts.push_back(numberIn(milestone, "_milestones", starts.back()));
        }
        numberIn(starts.size() == members.size() ? 1 : -1, "_milestones");
    }
    std::vector<RateRule> parts;
    for (const auto& member : members) {
        std::string own;
        for (const auto& [key, name] : entriesOf(Term::SchedulerKey)) {
            own = own.empty() && !member[key].isBlank() ? std::string(name) : own;
        }
        if (own == "ChainedScheduler" || (own == "SequentialLR" && kind != own)) {
            throw Error("It mixes chained and nested schedulers, which are not followed.");
        }
        parts.push_back(torchRule(own, member, group, settings,
            std::max(0.0, now - starts[std::min(parts.size(), starts.size() - 1)])));
    }
    return kind == "SequentialLR"
        ? sequentialRule(parts, starts)
        : chainedRule(parts, numberIn(numberOfGroup(members.front()["base_lrs"], group), "base_lrs"));
}

/// Falls from 1 to 0, in the ways that the Trainer's warmup_stable_decay names.
double decayOfShape(const std::string& shape, double progress, double cycles)
{
    return shape == "linear" ? 1 - progress
        : shape == "cosine"  ? halfCosine(2 * cycles * progress)
                             : 1 - std::sqrt(progress);
}

std::function<double(double)> stableDecayFactor(const Datum& options, double warmup, double total)
{
    const auto shape = [&](const char* key, const char* usual) {
        return options[key].isBlank() ? usual : options[key].text();
    };
    const double decay = numberIn(options["num_decay_steps"], "num_decay_steps");
    const double fall = warmup + options["num_stable_steps"].number().value_or(total - warmup - decay);
    return [=, up = shape("warmup_type", "linear"), down = shape("decay_type", "cosine"),
               least = options["min_lr_ratio"].number().value_or(0),
               cycles = options["num_cycles"].number().value_or(0.5)](double step) {
        return std::lerp(least, 1.0,
            step < warmup             ? decayOfShape(up, 1 - step / warmup, 0.5)
                : step < fall         ? 1
                : step < fall + decay ? decayOfShape(down, (step - fall) / decay, cycles)
                                      : 0);
    };
}

} // namespace

std::optional<double> numberOfGroup(const Datum& list, std::size_t group)
{
    const auto* items = list.get<Datum::List>();
    return items != nullptr && group < items->size() ? (*items)[group].number() : std::nullopt;
}

RateRule torchRule(
    const std::string& kind, const Datum& state, std::size_t group, const ParamGroup* settings, double now)
{
    requireKnownScheduler(kind, state);
    if (kind == "SequentialLR" || kind == "ChainedScheduler") {
        return compoundRule(kind, state, group, settings, now);
    }
    const auto number = [&](const char* key, double least = 0) { return numberIn(state[key], key, least); };
    const double base = numberIn(numberOfGroup(state["base_lrs"], group), "base_lrs");
    if (kind == "StepLR" || kind == "ExponentialLR") {
        const double size = kind == "StepLR" ? number("step_size", 1) : 1;
        return {[=, gamma = number("gamma")](
                    double step) { return base * std::pow(gamma, std::floor(step / size)); },
            std::max({1.5 * now, 2.5 * size, 10.0}), false, 0};
    }
    if (kind == "ConstantLR" || kind == "LinearLR") {
        const bool isLinear = kind == "LinearLR";
        const double length = number("total_iters", isLinear ? 1 : 0);
        return {
            [=, from = number(isLinear ? "start_factor" : "factor"),
                to = isLinear ? number("end_factor") : 1](double step) {
                return base * (step >= length ? to : isLinear ? std::lerp(from, to, step / length) : from);
            },
            1.25 * std::max(length, now), false, 0};
    }
    if (kind == "PolynomialLR") {
        const double length = number("total_iters", 1);
        return {[=, power = number("power")](
                    double step) { return base * std::pow(1 - std::min(step, length) / length, power); },
            length, true, 0};
    }
    if (kind == "CosineAnnealingLR") {
        const double length = number("T_max", 1);
        const double least = number("eta_min");
        return {[=](double step) { return std::lerp(least, base, halfCosine(step / length)); }, length, true,
            least};
    }
    return kind == "MultiStepLR" ? multiStepRule(state, base, now)
        : kind == "OneCycleLR"   ? oneCycleRule(state, settings)
        : kind == "CyclicLR"
        ? cyclicRule(state, base, numberIn(numberOfGroup(state["max_lrs"], group), "max_lrs"), now)
        : restartsRule(state, base, now);
}

std::string trainerScheduleOf(Value arguments)
{
    // An enum is pickled as a call with its value, or with its class and its name.
    const auto type = arguments["lr_scheduler_type"];
    const auto given = type.part(Arguments);
    return lowered(given.size() > 0 ? given.at(given.size() - 1).text() : type.text());
}

RateRule trainerRule(Value arguments, double totalSteps, double baseRate)
{
    const auto type = trainerScheduleOf(arguments);
    const auto options = arguments["lr_scheduler_kwargs"].toDatum(100);
    const auto option = [&](const char* key, double usual) { return options[key].number().value_or(usual); };
    const double total = numberIn(totalSteps, "max_steps", 1);
    // Below 1 it is a share of the run.
    const double given = arguments["warmup_steps"].number().value_or(0);
    const double warmup = given >= 1
        ? std::floor(given)
        : std::ceil(total * (given > 0 ? given : arguments["warmup_ratio"].number().value_or(0)));
    const double span = std::max(1.0, total - warmup);
    const double nominal = arguments["learning_rate"].number().value_or(baseRate);
    const double least = option("min_lr_rate", option("min_lr", 0) / (nominal > 0 ? nominal : 1));
    const auto warmed = [warmup](const std::function<double(double)>& after) {
        return [=](double step) { return step < warmup ? step / warmup : after(step - warmup); };
    };
    std::function<double(double)> factor;
    if (type == "constant") {
        factor = [](double) { return 1.0; };
    } else if (type == "constant_with_warmup") {
        factor = warmed([](double) { return 1.0; });
    } else if (type == "linear") {
        factor = warmed([=](double since) { return (total - warmup - since) / span; });
    } else if (type == "cosine" || type == "cosine_with_min_lr") {
        factor = warmed([=, cycles = option("num_cycles", 0.5)](double since) {
            return std::lerp(least, 1.0, halfCosine(2 * cycles * since / span));
        });
    } else if (type == "cosine_warmup_with_min_lr") {
        factor = [=, cycles = option("num_cycles", 0.5), first = options["warmup_lr_rate"].number()](
                     double step) {
            return step >= warmup ? std::lerp(least, 1.0, halfCosine(2 * cycles * (step - warmup + 1) / span))
                : first           ? std::lerp(*first, 1.0, step / std::max(1.0, warmup - 1))
                                  : (step + 1) / warmup;
        };
    } else if (type == "cosine_with_restarts") {
        factor = warmed([=, cycles = option("num_cycles", 1)](double since) {
            return since >= span ? 0 : halfCosine(std::fmod(cycles * (since / span), 1.0));
        });
    } else if (type == "polynomial") {
        factor =
            warmed([=, end = option("lr_end", 1e-7) / nominal, power = option("power", 1)](double since) {
                return std::lerp(end, 1.0, std::pow(std::max(0.0, 1 - since / span), power));
            });
    } else if (type == "inverse_sqrt") {
        factor = warmed([scale = option("timescale", warmup > 0 ? warmup : 10'000)](
                            double since) { return std::sqrt(scale / (since + scale)); });
    } else if (type == "warmup_stable_decay") {
        factor = stableDecayFactor(options, warmup, total);
    } else {
        throw Error(fmt::format("The Trainer's schedule \"{}\" has no formula that is known here.", type));
    }
    return {[=](double step) { return baseRate * std::max(0.0, factor(step)); }, total, true};
}

} // namespace ckptview
