#include "core/analysis/keras_schedules.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

std::optional<RateRule> piecewiseKerasRule(const Datum& boundaries, const Datum& values)
{
    const auto* ends = boundaries.get<Datum::List>();
    const auto* rates = values.get<Datum::List>();
    const auto isNumber = [](const Datum& each) { return each.number().has_value(); };
    if (ends == nullptr || rates == nullptr || ends->empty() || rates->size() != ends->size() + 1
        || !std::ranges::all_of(*ends, isNumber) || !std::ranges::all_of(*rates, isNumber)) {
        return std::nullopt;
    }
    return RateRule{[ends = *ends, rates = *rates](double step) {
                        const auto end = std::ranges::find_if(
                            ends, [step](const Datum& each) { return each.number() >= step; });
                        return *rates[static_cast<std::size_t>(end - ends.begin())].number();
                    },
        1.25 * *ends->back().number()};
}

} // namespace

std::optional<RateRule> kerasRule(const Scheduler& scheduler)
{
    const auto& kind = scheduler.kind;
    const auto setting = [&](std::string_view key) -> const Datum& { return memberOf(scheduler.state, key); };
    if (kind == "PiecewiseConstantDecay") {
        return piecewiseKerasRule(setting("boundaries"), setting("values"));
    }
    const auto number = [&](std::string_view key) { return setting(key).number().value_or(NAN); };
    const double first = number("initial_learning_rate");
    const double length = number("decay_steps");
    RateRule rule{.horizon = length};
    if (kind == "ExponentialDecay" || kind == "InverseTimeDecay") {
        rule.horizon = 3 * length;
        rule.rateAt = [=, decay = number("decay_rate"), isStepped = setting("staircase") == Datum(true),
                          isExponential = kind == "ExponentialDecay"](double step) {
            const double periods = isStepped ? std::floor(step / length) : step / length;
            return isExponential ? first * std::pow(decay, periods) : first / (1 + decay * periods);
        };
    } else if (kind == "PolynomialDecay") {
        const bool cycles = setting("cycle") == Datum(true);
        rule.ends = !cycles;
        rule.horizon = cycles ? 3 * length : length;
        rule.rateAt = [=, last = number("end_learning_rate"), power = number("power")](double step) {
            // A cycle does not start afresh: it stretches the decay to the next multiple of its length.
            const double end = cycles ? length * std::max(std::ceil(step / length), 1.0) : length;
            return last + (first - last) * std::pow(1 - std::min(step / end, 1.0), power);
        };
    } else if (kind == "CosineDecay") {
        const bool warms = !setting("warmup_target").isBlank();
        const double peak = warms ? number("warmup_target") : first;
        const double warmup = warms ? number("warmup_steps") : 0;
        rule.horizon += warmup;
        rule.ends = true;
        rule.rateAt = [=, least = number("alpha")](double step) {
            const double wave =
                (1 + std::cos(std::numbers::pi * std::min((step - warmup) / length, 1.0))) / 2;
            return step < warmup ? first + (peak - first) * step / warmup
                                 : peak * (least + (1 - least) * wave);
        };
    }
    return rule.rateAt && length > 0 && std::isfinite(rule.rateAt(rule.horizon))
        ? std::optional(std::move(rule))
        : std::nullopt;
}

} // namespace ckptview
