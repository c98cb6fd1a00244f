#include "core/analysis/schedule.h"

#include "core/analysis/keras_schedules.h"
#include "core/analysis/schedule_rules.h"
#include "core/analysis/trees.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

constexpr std::size_t kMostScheduleLines = 5;
constexpr double kMostScheduleSteps = 100'000;

/// PyTorch gets each rate from the one before, so rounding adds up.
bool ratesAgree(double planned, double saved, double base)
{
    return std::abs(planned - saved) <= 1e-5 * std::abs(saved) + 1e-11 * base;
}

/// A compound scheduler keeps some things only in its parts.
const Datum& ownOrFirstPart(const Datum& state, std::string_view key)
{
    const auto* parts = state["_schedulers"].get<Datum::List>();
    return state[key].isBlank() && parts != nullptr && !parts->empty() ? ownOrFirstPart(parts->front(), key)
                                                                       : state[key];
}

/// The one that the scheduler drives; null if the file has none that could be.
const Optimizer* optimizerDrivenBy(
    const TrainingState& training, std::size_t scheduler, const Datum& state, std::size_t groups)
{
    const Optimizer* best = nullptr;
    int bestFit = -1;
    for (std::size_t index = 0; index < training.optimizers.size(); ++index) {
        const auto& each = training.optimizers[index];
        if (each.groups.size() != groups) {
            continue;
        }
        const auto isSame = [&](const char* setting, const Datum& list) {
            return each.groups[0].setting(setting).number() == numberOfGroup(list, 0) ? 2 : 0;
        };
        const int fit = isSame("lr", state["_last_lr"])
            + isSame("initial_lr", ownOrFirstPart(state, "base_lrs")) + (index == scheduler ? 1 : 0);
        if (fit > bestFit && (fit > 1 || training.optimizers.size() == 1)) {
            std::tie(best, bestFit) = std::pair(&each, fit);
        }
    }
    return best;
}

/// Returns how many rates were logged. The Trainer logs a step's rate or the next one's, by its version,
/// and a step that overflowed does not advance the scheduler.
std::size_t checkLoggedRates(Value trainerState, const RateRule& rule, double now, double base)
{
    const auto skipped =
        static_cast<int>(std::clamp(trainerState["global_step"].number().value_or(now) - now, 0.0, 1000.0));
    std::size_t count = 0;
    for (const auto line : trainerState["log_history"].list()) {
        throwIfCancelled();
        const auto step = line["step"].number();
        const auto logged = line["learning_rate"].number();
        if (!step || !logged) {
            continue;
        }
        bool agrees = false;
        for (int back = 0; back <= skipped + 1 && !agrees; ++back) {
            agrees = ratesAgree(rule.rateAt(std::max(0.0, *step - back)), *logged, base);
        }
        if (!agrees) {
            throw Error(fmt::format("The arguments give a rate of {:.6g} at step {}, but {:.6g} was logged.",
                rule.rateAt(*step), *step, *logged));
        }
        ++count;
    }
    return count;
}

void sampleSchedule(Schedule& schedule, const std::vector<RateRule>& rules)
{
    const auto& longest = *std::ranges::max_element(rules, {}, &RateRule::horizon);
    const double last = std::ceil(std::max({longest.horizon, schedule.now, 1.0}));
    if (!(last < 1e15)) {
        throw Error("It has more steps than can be counted.");
    }
    schedule.end = longest.ends ? std::optional(longest.horizon) : std::nullopt;
    const auto stride = static_cast<std::uint64_t>(std::ceil(last / kMostScheduleSteps));
    for (std::uint64_t step = 0; step < static_cast<std::uint64_t>(last); step += stride) {
        schedule.steps.push_back(static_cast<double>(step));
    }
    schedule.steps.push_back(last);
    if (const auto at = std::ranges::lower_bound(schedule.steps, schedule.now); *at != schedule.now) {
        schedule.steps.insert(at, schedule.now);
    }
    for (std::size_t line = 0; line < rules.size(); ++line) {
        throwIfCancelled();
        std::ranges::transform(
            schedule.steps, std::back_inserter(schedule.lines[line].rates), rules[line].rateAt);
    }
    schedule.remark += stride > 1 ? fmt::format(" One step in {} is drawn.", withCommas(stride)) : "";
    schedule.remark += longest.ends ? "" : " The scheduler does not say where the run ends.";
}

/// A line for each different rate. Of very many, such as those of layer-wise decay, an even choice.
std::vector<Schedule::Line> linesToDraw(
    const Datum& state, std::size_t groups, const Optimizer* optimizer, std::string& remark)
{
    std::vector<Schedule::Line> lines;
    std::map<std::string, std::size_t> lineOf;
    for (std::size_t group = 0; group < groups; ++group) {
        const auto key =
            Datum(Datum::List{numberOfGroup(ownOrFirstPart(state, "base_lrs"), group),
                      numberOfGroup(state["_last_lr"], group), numberOfGroup(state["max_lrs"], group),
                      optimizer != nullptr ? optimizer->groups[group].setting("lr") : Datum()})
                .text();
        if (const auto [found, isNew] = lineOf.emplace(key, lines.size()); isNew) {
            lines.push_back({group});
        } else {
            ++lines[found->second].groups;
        }
    }
    if (lines.size() > kMostScheduleLines) {
        remark += fmt::format(" {} of {} different rates are drawn.", kMostScheduleLines, lines.size());
        for (std::size_t kept = 1; kept < kMostScheduleLines; ++kept) {
            lines[kept] = Schedule::Line(lines[kept * (lines.size() - 1) / (kMostScheduleLines - 1)]);
        }
        lines.resize(kMostScheduleLines);
    }
    return lines;
}

void planKerasSchedule(Schedule& schedule, const Scheduler& scheduler, const TrainingState& training)
{
    const auto rule = kerasRule(scheduler);
    if (!rule) {
        throw Error("Its rate is computed by a class, or with a setting, that is not followed here.");
    }
    const auto step = training.step.value.number();
    if (!(step >= 0) || !training.learningRate()) {
        throw Error("The file does not say which step the scheduler is at.");
    }
    schedule.now = *step;
    schedule.unit = "step";
    schedule.lines = {{}};
    schedule.remark =
        fmt::format("The schedule is {}, from the model's config; Keras saves no rate to check it against.",
            schedule.kind);
    sampleSchedule(schedule, {*rule});
}

/// `index` is past the schedulers for a Trainer that saved none.
void planSchedule(Schedule& schedule, const Survey& survey, std::size_t index, const Datum& state)
{
    const auto arguments = survey.checkpoint->root()["training_args"];
    const auto trainerState = survey.checkpoint->root()["trainer_state"];
    const bool isTrainers =
        schedule.kind == "LambdaLR" && trainerState && !trainerScheduleOf(arguments).empty();
    const auto& bases = ownOrFirstPart(state, "base_lrs");
    const auto groups =
        std::max<std::size_t>(bases.get<Datum::List>() != nullptr ? bases.get<Datum::List>()->size() : 0, 1);
    const auto* optimizer = optimizerDrivenBy(survey.training, index, state, groups);
    const auto count = ownOrFirstPart(state, "last_epoch").number().value_or(-1);
    // Warm restarts can be stepped by fractions of an epoch, of which only T_cur keeps the fraction.
    schedule.now =
        count + (count == std::floor(count) ? std::fmod(state["T_cur"].number().value_or(0), 1.0) : 0);
    const auto epoch = survey.training.epoch.value.number();
    const bool countsSteps = isTrainers || survey.training.step.value.number() == count
        || (optimizer != nullptr && survey.stepOf(*optimizer) == count);
    schedule.unit = countsSteps ? "step" : epoch == count || epoch == count - 1 ? "epoch" : "scheduler step";
    const bool isPlaced = schedule.now >= 0 && schedule.now < 1e15;

    std::string ofLines;
    schedule.lines = linesToDraw(state, groups, optimizer, ofLines);
    std::vector<RateRule> rules;
    std::size_t saved = 0;
    for (const auto& line : schedule.lines) {
        const auto* settings = optimizer != nullptr ? &optimizer->groups[line.group] : nullptr;
        const double base = numberOfGroup(bases, line.group).value_or(NAN);
        rules.push_back(isTrainers
                ? trainerRule(arguments, trainerState["max_steps"].number().value_or(0), base)
                : torchRule(schedule.kind, state, line.group, settings, isPlaced ? schedule.now : 0));
        if (!isPlaced) {
            throw Error("The file does not say which step the scheduler is at.");
        }
        const double planned = rules.back().rateAt(schedule.now);
        for (const auto& [whose, rate] :
            {std::pair("optimizer", settings != nullptr ? settings->setting("lr").number() : std::nullopt),
                {"scheduler", numberOfGroup(state["_last_lr"], line.group)}}) {
            if (rate && !ratesAgree(planned, *rate, base)) {
                throw Error(fmt::format("Its settings give {}a rate of {:.6g} at {} {}, but the {} saved "
                                        "{:.6g}: something else has set the rate.",
                    groups > 1 ? fmt::format("group {} ", line.group) : "", planned, schedule.unit,
                    schedule.now, whose, *rate));
            }
            saved += rate ? 1 : 0;
        }
    }
    const auto logged = isTrainers
        ? checkLoggedRates(trainerState, rules.front(), schedule.now, numberOfGroup(bases, 0).value_or(0))
        : 0;
    if (saved + logged == 0) {
        throw Error("The file saved no rate to check the schedule against.");
    }
    schedule.kind = isTrainers ? trainerScheduleOf(arguments) : schedule.kind;
    schedule.remark = fmt::format("The schedule is {}, from the {}; it agrees with {}{}{}.{}", schedule.kind,
        isTrainers ? "Trainer's arguments" : "scheduler's state", saved > 0 ? "the saved rate" : "",
        saved > 0 && logged > 0 ? " and " : "", logged > 0 ? counted(logged, "logged rate") : "", ofLines);
    sampleSchedule(schedule, rules);
}

} // namespace

std::vector<Schedule> schedulesOf(const Survey& survey)
{
    constexpr std::size_t kMostFollowed = 16;
    auto schedulers = survey.training.schedulers;
    const auto root = survey.checkpoint->root();
    if (const auto rate = root["training_args"]["learning_rate"].number(); schedulers.empty() && rate
        && root["trainer_state"] && !trainerScheduleOf(root["training_args"]).empty()) {
        schedulers.push_back({"training_args", "LambdaLR",
            {{"base_lrs", Datum::List{*rate}},
                {"last_epoch", root["trainer_state"]["global_step"].number()}}});
    }
    std::vector<Schedule> schedules;
    for (const auto& scheduler : schedulers) {
        Schedule schedule{scheduler.path, scheduler.kind};
        try {
            if (schedules.size() >= kMostFollowed) {
                throw Error(fmt::format("Only a file's first {} schedulers are followed.", kMostFollowed));
            }
            if (isTree(*survey.checkpoint)) {
                planKerasSchedule(schedule, scheduler, survey.training);
            } else {
                planSchedule(schedule, survey, schedules.size(), scheduler.state);
            }
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::Other) {
                throw;
            }
            schedule = {scheduler.path,
                scheduler.path == "training_args" ? trainerScheduleOf(root["training_args"]) : scheduler.kind,
                error.what()};
        }
        schedules.push_back(std::move(schedule));
    }
    return schedules;
}

} // namespace ckptview
