#include "core/report/training_views.h"

#include "core/analysis/reading_order.h"
#include "core/conventions/optimizer_defaults.h"
#include "core/conventions/words.h"
#include "core/io/text.h"
#include "core/report/training_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <set>
#include <unordered_map>
#include <utility>

namespace ckptview {

namespace {

struct GroupRow {
    std::string title;
    const Optimizer* optimizer;
    const ParamGroup* group;
};

std::vector<GroupRow> groupRowsOf(const TrainingState& training)
{
    std::vector<GroupRow> rows;
    for (const auto& optimizer : training.optimizers) {
        for (std::size_t index = 0; index < optimizer.groups.size(); ++index) {
            rows.push_back({training.optimizers.size() == 1 ? std::to_string(index)
                                                            : fmt::format("{}: {}", optimizer.path, index),
                &optimizer, &optimizer.groups[index]});
        }
    }
    return rows;
}

/// Each setting with its value in every group, in the order of the file.
std::vector<std::pair<std::string, Datum::List>> settingsAcross(const std::vector<GroupRow>& groups)
{
    std::vector<std::pair<std::string, Datum::List>> settings;
    std::unordered_map<std::string, std::size_t> placeOf;
    const auto set = [&](const std::string& key, std::size_t group, const Datum& value) {
        const auto [found, isNew] = placeOf.emplace(key, settings.size());
        if (isNew) {
            settings.emplace_back(key, Datum::List(groups.size(), Blank::NotApplicable));
        }
        settings[found->second].second[group] = value;
    };
    for (std::size_t row = 0; row < groups.size(); ++row) {
        const auto& kind = groups[row].optimizer->kind;
        set("optimizer", row, kind.empty() ? Datum(Blank::Unknown) : Datum(kind));
        for (const auto& [key, value] : groups[row].group->settings) {
            if (key != "param_names") {
                set(key, row, value);
            }
        }
    }
    return settings;
}

/// Keras has other defaults under the same names.
std::string_view kindForDefaults(const Optimizer& optimizer)
{
    const auto has = [&](std::string_view key) { return !optimizer.groups.front().setting(key).isBlank(); };
    if (optimizer.groups.empty() || optimizer.isTorchOwn || (!has("epsilon") && !has("use_ema"))) {
        return optimizer.kind;
    }
    return isOneOf(optimizer.kind, {"Adam", "AdamW", "Adamax", "Nadam", "RMSprop", "SGD"}) ? "Keras" : "";
}

std::string whereSaved(const std::string& path)
{
    return contains(path, "/") ? "in " + std::string(beforeLast(path, '/')) : "as saved";
}

std::string namesInGroup(const ParamGroup& group)
{
    std::vector<std::string> names;
    for (const auto& slot : group.slots) {
        if (!slot.name.empty()) {
            names.push_back(slot.name);
        }
    }
    return listed(names);
}

} // namespace

GroupSettings groupSettingsOf(const TrainingState& training)
{
    const auto groups = groupRowsOf(training);
    std::vector<Heading> headings{{"group", "Group"}, {"tensors", "Tensors", Unit::Count}};
    std::vector<Datum::List> rows;
    for (const auto& row : groups) {
        rows.push_back({row.title, tensorCountOf(*row.optimizer, *row.group)});
    }
    std::vector<Datum::List> shared;
    for (const auto& setting : settingsAcross(groups)) {
        const auto& key = setting.first;
        const auto& values = setting.second;
        const auto isAsFirst = [&](const Datum& value) {
            return value == values[0] || (value.number() && value.number() == values[0].number());
        };
        bool isTelling = false;
        for (std::size_t row = 0; row < values.size(); ++row) {
            isTelling = isTelling
                || (values[row] != Datum(Blank::NotApplicable)
                    && !isOptimizerDefault(kindForDefaults(*groups[row].optimizer), key, values[row]));
        }
        // That one kind of optimizer has a setting, at its default, which another kind lacks is no news.
        if (std::ranges::count(values, Datum(Blank::NotApplicable)) > 0 && !isTelling) {
            continue;
        }
        if (!std::ranges::all_of(values, isAsFirst)) {
            headings.push_back({isOneOf(key, {"group", "tensors", "names"}) ? "setting_" + key : key, key});
            for (std::size_t row = 0; row < rows.size(); ++row) {
                rows[row].push_back(values[row]);
            }
        } else if (key != "optimizer") {
            shared.push_back({key, values[0],
                isOptimizerDefault(kindForDefaults(*groups[0].optimizer), key, values[0])
                    && std::ranges::all_of(training.optimizers, [&](const Optimizer& each) {
                           return isOptimizerDefault(kindForDefaults(each), key, values[0]);
                       })});
        }
    }
    headings.push_back({"names", "Holds"});
    for (std::size_t row = 0; row < rows.size(); ++row) {
        rows[row].push_back(textOrBlank(namesInGroup(*groups[row].group)));
    }
    const auto defaults = std::ranges::stable_partition(shared, [](const Datum::List& row) {
        return row[2] == Datum(false);
    }).size();
    GroupSettings settings{
        tableOf("optimizer_groups", "Settings that differ between groups", headings, std::move(rows)),
        tableOf("optimizer_settings", "Settings that all groups share",
            {{"key", "Setting"}, {"value", "Value"}, {"is_default", "Default", Unit::Text, Shown::Nowhere}},
            std::move(shared)),
        defaults};
    const auto inFewDigits = [](Column& column) {
        column.display = [cell = column.cell](std::size_t row) { return cellText(cell(row), Unit::Number); };
        column.tooltip = [cell = column.cell](std::size_t row) { return cell(row).text(); };
    };
    for (std::size_t column = 2; column + 1 < headings.size(); ++column) {
        inFewDigits(settings.groups.columns[column]);
        settings.groups.columns[column].sign = [](std::size_t) { return Sign{"", Hue::SideA}; };
    }
    auto& value = settings.shared.columns[1];
    inFewDigits(value);
    value.badges = [isDefault = settings.shared.columns[2].cell](std::size_t row) {
        return std::vector<std::string>(isDefault(row) == Datum(true) ? 1 : 0, "default");
    };
    return settings;
}

CurveChart scheduleChart(const Schedule& schedule)
{
    CurveChart chart{"Learning rate", schedule.unit};
    for (const auto& line : schedule.lines) {
        const auto name = fmt::format(
            "group {}{}", line.group, line.groups > 1 ? fmt::format(" +{}", line.groups - 1) : "");
        chart.series.push_back({name, chart.series.size(), chart.series.size(),
            std::make_shared<const Curve>(
                Curve{.name = name, .steps = schedule.steps, .values = line.rates})});
    }
    chart.marks.push_back({schedule.now, Mark::Note, "Saved here",
        fmt::format("This checkpoint was saved at {} {}.", schedule.unit, schedule.now)});
    return chart;
}

Table scheduleTable(std::vector<Schedule> schedules)
{
    struct Stretch {
        std::size_t firstRow;
        std::size_t schedule;
        std::size_t line;
    };
    const auto all = std::make_shared<const std::vector<Schedule>>(std::move(schedules));
    Table table{"schedule", "Learning-rate schedule"};
    std::vector<Stretch> runs;
    std::vector<std::string> reasons;
    for (std::size_t index = 0; index < all->size(); ++index) {
        const auto& schedule = (*all)[index];
        reasons.push_back(schedule.path + ": " + schedule.remark);
        for (std::size_t line = 0; line < schedule.lines.size(); ++line) {
            runs.push_back({std::exchange(table.rows, table.rows + schedule.steps.size()), index, line});
        }
    }
    table.emptyText = all->empty() ? "The file has no scheduler." : joined(reasons, " ");
    const auto add =
        [&](const char* key, const char* title, Unit unit,
            const std::function<Datum(const Schedule&, const Schedule::Line&, std::size_t)>& cell) {
            table.add(key, title, unit, [all, runs, cell](std::size_t row) {
                const auto& run = *std::prev(std::ranges::upper_bound(runs, row, {}, &Stretch::firstRow));
                const auto& schedule = (*all)[run.schedule];
                return cell(schedule, schedule.lines[run.line], row - run.firstRow);
            });
        };
    add("scheduler", "Scheduler", Unit::Text,
        [](const Schedule& schedule, const Schedule::Line&, std::size_t) { return schedule.path; });
    add("group", "Group", Unit::Count,
        [](const Schedule&, const Schedule::Line& line, std::size_t) { return line.group; });
    add("step", "Step", Unit::Count, [](const Schedule& schedule, const Schedule::Line&, std::size_t at) {
        return wholeIfItIs(schedule.steps[at]);
    });
    add("lr", "Rate", Unit::Number,
        [](const Schedule&, const Schedule::Line& line, std::size_t at) { return line.rates[at]; });
    add("is_saved_step", "Saved here", Unit::Text,
        [](const Schedule& schedule, const Schedule::Line&, std::size_t at) {
            return schedule.steps[at] == schedule.now;
        });
    return table;
}

std::string nameOfUpdate(const AdamUpdates& updates, std::size_t row)
{
    const auto& update = updates.updates[row];
    const auto owner = updates.survey->training.optimizers.size() > 1 ? update.optimizer->path + " " : "";
    return update.slot->name.empty() ? owner + "#" + update.slot->id.text() : update.slot->name;
}

Table adamUpdateTable(const std::shared_ptr<const AdamUpdates>& updates)
{
    Table table{"adam_updates", "Adam's update by parameter", updates->updates.size()};
    table.emptyText = updates->notes.empty() ? "The file has no optimizer." : joined(updates->notes, " ");
    table.add(
        "name", "Parameter", Unit::Text, [updates](std::size_t row) { return nameOfUpdate(*updates, row); });
    const auto add = [&](const char* key, const char* title, Unit unit,
                         const std::function<Datum(const SlotUpdate&)>& cell,
                         Shown shown = Shown::Everywhere) {
        table.add(
            key, title, unit, [updates, cell](std::size_t row) { return cell(updates->updates[row]); },
            shown);
    };
    add(
        "name_basis", "Name from", Unit::Text,
        [](const SlotUpdate& update) { return textOrBlank(nameOf(update.slot->basis)); }, Shown::Nowhere);
    add(
        "optimizer", "Optimizer", Unit::Text, [](const SlotUpdate& update) { return update.optimizer->path; },
        updates->survey->training.optimizers.size() > 1 ? Shown::Everywhere : Shown::Nowhere);
    add("group", "Group", Unit::Count, [](const SlotUpdate& update) { return update.group; });
    add("elements", "Elements", Unit::Count, [](const SlotUpdate& update) { return update.elements; });
    add("lr", "Rate", Unit::Number, [](const SlotUpdate& update) { return update.rate; });
    add("direction_rms", "Update / rate", Unit::Number,
        [](const SlotUpdate& update) { return update.directionRms; });
    add("update_rms", "Update RMS", Unit::Number, &SlotUpdate::updateRms);
    add("weight_rms", "Weight RMS", Unit::Number, [](const SlotUpdate& update) {
        return update.weightRms ? Datum(*update.weightRms) : Datum(Blank::Unknown);
    });
    add("relative_update", "Update / weight", Unit::Number, &SlotUpdate::relative);
    return table;
}

UpdateMeasure usualMeasureOf(const AdamUpdates& updates)
{
    const auto& all = updates.updates;
    if (std::ranges::all_of(all, [](const SlotUpdate& update) { return update.rate == 0; })) {
        return UpdateMeasure::PerRate;
    }
    const auto known =
        std::ranges::count_if(all, [](const SlotUpdate& update) { return update.weightRms.has_value(); });
    return 2 * known >= std::ssize(all) ? UpdateMeasure::Relative : UpdateMeasure::Absolute;
}

LayerGridPtr adamUpdateGrid(const AdamUpdates& updates)
{
    std::vector<std::size_t> rankOf(updates.survey->checkpoint->tensors.size(), SIZE_MAX);
    for (std::size_t rank = 0; const auto id : readingOrder(*updates.survey)) {
        rankOf[id] = rank++;
    }
    std::vector<LayerGrid::Item> items;
    std::unordered_map<std::string, std::size_t> uses;
    for (std::uint32_t row = 0; row < updates.updates.size(); ++row) {
        ++uses[items.emplace_back(LayerGrid::Item{nameOfUpdate(updates, row), row}).name];
    }
    // A generator and its discriminator may both have a "conv1".
    for (auto& item : items) {
        item.name = uses.size() < items.size() ? updates.updates[item.id].optimizer->path + "." + item.name
                                               : item.name;
    }
    std::ranges::stable_sort(items, {}, [&](const LayerGrid::Item& item) {
        const auto parameter = updates.updates[item.id].slot->parameter;
        return parameter == kNoTensor ? SIZE_MAX : rankOf[parameter];
    });
    return layerGridOf(std::move(items));
}

LayerMapPtr adamUpdateMap(const std::shared_ptr<const AdamUpdates>& updates, LayerGridPtr grid,
    UpdateMeasure measure, LayerMap::Scaling scaling)
{
    using State = LayerReading::State;
    return layerMapOf(
        std::move(grid),
        std::to_array({"Update / weight", "Update RMS", "Update / rate"})
            .at(static_cast<std::size_t>(measure)),
        scaling,
        [updates, measure](std::uint32_t row) -> LayerReading {
            const auto& update = updates->updates[row];
            const auto value = measure == UpdateMeasure::Relative ? update.relative()
                : measure == UpdateMeasure::Absolute              ? update.updateRms()
                                                                  : update.directionRms;
            if (!std::isfinite(update.directionRms) || !std::isfinite(value.value_or(0))
                || !std::isfinite(update.weightRms.value_or(0))) {
                return {State::NonFinite};
            }
            return {value ? State::Value : State::Unknown, value.value_or(0)};
        },
        [updates](std::uint32_t row) {
            return fmt::format(
                "Group {}, rate {:.4g}", updates->updates[row].group, updates->updates[row].rate);
        });
}

std::vector<std::vector<Fact>> trainingFacts(
    const TrainingState& training, const std::vector<Schedule>& schedules)
{
    constexpr std::size_t kMostMetricsInFigures = 3;
    std::vector<std::vector<Fact>> facts(3);
    if (!training.step.value.isBlank()) {
        const bool hasEnd = !schedules.empty() && schedules[0].end && schedules[0].unit == "step"
            && training.step.value.number() == schedules[0].now;
        facts[0].push_back({"Step", cellText(training.step.value, Unit::Count),
            hasEnd ? "of " + cellText(wholeIfItIs(*schedules[0].end), Unit::Count) + " scheduled"
                   : whereSaved(training.step.path)});
    }
    if (!training.epoch.value.isBlank()) {
        facts[0].push_back(
            {"Epoch", training.isFinished ? "Finished" : cellText(training.epoch.value, Unit::Count),
                whereSaved(training.epoch.path)});
    }
    std::set<double> rates;
    std::uint64_t tensors = 0;
    const auto groups = groupRowsOf(training);
    for (const auto& row : groups) {
        tensors += row.group->slots.size();
        if (const auto rate = row.group->setting("lr").number(); rate && !std::isnan(*rate)) {
            rates.insert(*rate);
        }
    }
    if (!training.optimizers.empty()) {
        const auto& kind = training.optimizers[0].kind;
        const auto more = training.optimizers.size() - 1;
        facts[1].push_back({more > 0 ? "Optimizers" : "Optimizer",
            (kind.empty() ? "Unknown" : kind) + (more > 0 ? fmt::format(" +{}", more) : ""),
            !groups.empty() && tensorCountOf(*groups[0].optimizer, *groups[0].group).isBlank()
                ? "its parameters are not known"
                : counted(groups.size(), "group") + ", " + counted(tensors, "tensor")});
    }
    if (!rates.empty()) {
        const auto kind = schedules.empty() ? "no scheduler saved"
            : schedules[0].kind.empty()     ? "unknown scheduler"
                                            : schedules[0].kind;
        facts[1].push_back({rates.size() > 1 ? "Highest learning rate" : "Learning rate",
            fmt::format("{:.3g}", *rates.rbegin()), kind});
    }
    if (training.scaler) {
        facts[1].push_back({"Loss scale", training.scaler->scaleText(),
            training.scaler->isOfTree     ? "as saved"
                : training.scaler->isApex ? "apex"
                                          : "GradScaler"});
    }
    // A trainer saves its settings beside its metrics, and only a metric has a better direction.
    for (const auto& [path, value] : training.metrics) {
        if (facts[2].size() < kMostMetricsInFigures && isLowerBetter(lastPart(path, '/')).has_value()) {
            facts[2].push_back(
                {std::string(lastPart(path, '/')), cellText(value, Unit::Number), whereSaved(path)});
        }
    }
    std::erase_if(facts, [](const auto& group) { return group.empty(); });
    return facts;
}

std::string namesBasisText(const TrainingState& training)
{
    std::array<std::uint64_t, 4> counts{};
    for (const auto& row : groupRowsOf(training)) {
        for (const auto& slot : row.group->slots) {
            ++counts.at(static_cast<std::size_t>(slot.basis));
        }
    }
    std::vector<std::string> parts;
    for (const auto& [basis, words] : {std::pair(NameBasis::Saved, "saved by the optimizer"),
             {NameBasis::Shapes, "inferred from a shape that only one parameter has"},
             {NameBasis::Order,
                 "probable, from the order of the model's parameters, checked against the shapes"},
             {NameBasis::None, "not settled by the file"}}) {
        if (const auto count = counts.at(static_cast<std::size_t>(basis)); count > 0) {
            parts.push_back(withCommas(count) + " " + words);
        }
    }
    return parts.empty() ? "" : "Names: " + joined(parts, "; ") + ".";
}

} // namespace ckptview
