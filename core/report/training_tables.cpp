#include "core/report/training_tables.h"

#include "core/io/text.h"

#include <fmt/format.h>

namespace ckptview {
namespace {

Datum kindOrUnknown(const std::string& kind)
{
    return kind.empty() ? Datum(Blank::Unknown) : Datum(kind);
}

std::string groupTitle(const TrainingState& training, const Optimizer& optimizer, std::size_t group)
{
    return training.optimizers.size() == 1 ? fmt::format("Group {}", group)
                                           : fmt::format("{}, group {}", optimizer.path, group);
}

Datum::Map scalerJson(const GradScaler& scaler)
{
    return {{"path", scaler.path}, {"scale", scaler.scale}, {"growth_factor", scaler.growthFactor},
        {"backoff_factor", scaler.backoffFactor}, {"growth_interval", scaler.growthInterval},
        {"growth_tracker", scaler.growthTracker}};
}

Datum::Map groupJson(const ParamGroup& group)
{
    Datum::List ids;
    Datum::List names;
    Datum::List inferred;
    for (const auto& slot : group.slots) {
        ids.push_back(slot.id);
        names.push_back(textOrBlank(slot.name));
        inferred.emplace_back(slot.isInferred());
    }
    auto json = group.settings;
    std::erase_if(json,
        [](const auto& entry) { return isOneOf(entry.first, {"names", "names_inferred", "names_basis"}); });
    json.insert(json.end(),
        {{"params", std::move(ids)}, {"names", std::move(names)}, {"names_inferred", std::move(inferred)},
            {"names_basis", textOrBlank(nameOf(group.namesBasis()))}});
    return json;
}

} // namespace

Datum tensorCountOf(const Optimizer& optimizer, const ParamGroup& group)
{
    return group.slots.empty() && !optimizer.step.isBlank() ? Datum(Blank::Unknown)
                                                            : Datum(group.slots.size());
}

Table paramGroupTable(const TrainingState& training)
{
    std::vector<Heading> headings{{"setting", "Setting"}};
    std::vector<Datum::List> rows;
    std::unordered_map<std::string, std::size_t> rowOf;
    std::vector<std::string> reasons{""};
    const auto set = [&](const std::string& key, Datum value) {
        const auto [found, isNew] = rowOf.emplace(key, rows.size());
        if (isNew) {
            rows.push_back({key});
        }
        rows[found->second].resize(headings.size(), Blank::NotApplicable);
        rows[found->second].back() = std::move(value);
    };
    for (const auto& optimizer : training.optimizers) {
        for (std::size_t index = 0; const auto& group : optimizer.groups) {
            headings.push_back(
                {fmt::format("group_{}", headings.size() - 1), groupTitle(training, optimizer, index++)});
            reasons.push_back(optimizer.kindReason);
            set("optimizer", kindOrUnknown(optimizer.kind));
            set("parameter tensors", tensorCountOf(optimizer, group));
            for (const auto& [key, value] : group.settings) {
                if (key != "param_names") {
                    set(key, value);
                }
            }
        }
    }
    for (auto& row : rows) {
        row.resize(headings.size(), Blank::NotApplicable);
    }
    auto table = tableOf("param_groups", "Optimizer param_groups", headings, std::move(rows));
    for (std::size_t column = 1; column < reasons.size(); ++column) {
        table.columns[column].tooltip = [reason = reasons[column]](
                                            std::size_t row) { return row == 0 ? reason : ""; };
    }
    return table;
}

Table slotTable(const SurveyPtr& survey)
{
    struct Row {
        std::string group;
        const Slot* slot;
        Datum step;
    };
    const auto rows = std::make_shared<std::vector<Row>>();
    for (const auto& optimizer : survey->training.optimizers) {
        auto step = survey->stepsOf(optimizer).begin();
        for (std::size_t group = 0; group < optimizer.groups.size(); ++group) {
            for (const auto& slot : optimizer.groups[group].slots) {
                rows->push_back({groupTitle(survey->training, optimizer, group), &slot, *step++});
            }
        }
    }

    Table table{"optimizer_slots", "Parameters and their optimizer state", rows->size()};
    const auto add = [&](const char* key, const char* title, Unit unit,
                         const std::function<Datum(const Slot&, const Checkpoint&)>& cell) {
        table.add(key, title, unit,
            [rows, survey, cell](std::size_t row) { return cell(*(*rows)[row].slot, *survey->checkpoint); });
    };
    add("name", "Parameter", Unit::Text,
        [](const Slot& slot, const Checkpoint&) { return kindOrUnknown(slot.name); });
    add("name_source", "Name is", Unit::Text, [](const Slot& slot, const Checkpoint&) {
        return slot.name.empty() ? "not settled" : slot.isInferred() ? "inferred" : "saved";
    });
    table.columns.back().display = [rows, survey](std::size_t row) {
        return std::to_array({"not settled", "saved", "inferred from its shape", "probable, by order"})
            .at(static_cast<std::size_t>((*rows)[row].slot->basis));
    };
    for (auto& column : table.columns) {
        column.tooltip = [rows, survey](
                             std::size_t row) { return std::string(reasonOf((*rows)[row].slot->basis)); };
    }
    table.add("group", "Group", Unit::Text, [rows](std::size_t row) { return (*rows)[row].group; });
    add("id", "Id", Unit::Count, [](const Slot& slot, const Checkpoint&) { return slot.id; });
    table.add("step", "Steps", Unit::Count, [rows](std::size_t row) { return (*rows)[row].step; });
    add("state_bytes", "State size", Unit::Bytes, [](const Slot& slot, const Checkpoint& checkpoint) {
        Tally tally;
        for (const auto id : slot.stateTensors) {
            tally.add(checkpoint.array(id));
        }
        return tally.sizeBytes;
    });
    add("state", "State tensors", Unit::Text,
        [of = survey.get()](const Slot& slot, const Checkpoint& checkpoint) {
            std::vector<std::string> parts;
            for (const auto id : slot.stateTensors) {
                if (const auto key = of->facts[id].stateKey; key != "step") {
                    parts.push_back(fmt::format("{} {}", key, shapeText(checkpoint.array(id).shape)));
                }
            }
            return parts.empty() ? "none" : joined(parts, ", ");
        });
    return table;
}

Table schedulerTable(const TrainingState& training)
{
    std::vector<Datum::List> rows;
    for (const auto& scheduler : training.schedulers) {
        rows.push_back({"kind", kindOrUnknown(scheduler.kind), scheduler.path});
        for (const auto& [key, value] : scheduler.state) {
            rows.push_back({key, value, scheduler.path});
        }
    }
    return tableOf("schedulers", "Scheduler",
        {{"key", "Key"}, {"value", "Value"},
            {"path", "Of", Unit::Text, training.schedulers.size() > 1 ? Shown::Everywhere : Shown::Nowhere}},
        std::move(rows));
}

Table scalerTable(const TrainingState& training)
{
    std::vector<Datum::List> rows;
    if (training.scaler) {
        rows.push_back({"in words", training.scaler->inWords()});
        for (const auto& [key, value] : scalerJson(*training.scaler)) {
            rows.push_back({key, value});
        }
    }
    return tableOf("grad_scaler", training.scaler && training.scaler->isOfTree ? "Loss scale" : "GradScaler",
        {{"key", "Key"}, {"value", "Value"}}, std::move(rows));
}

Table progressTable(const TrainingState& training)
{
    std::vector<Datum::List> rows;
    for (const auto* counter : {&training.epoch, &training.step}) {
        if (!counter->value.isBlank()) {
            rows.push_back({counter->path, counter->value});
        }
    }
    for (const auto& [key, value] : training.metrics) {
        rows.push_back({key, value});
    }
    return tableOf(
        "saved_numbers", "Saved numbers", {{"key", "Key"}, {"value", "Value", Unit::Count}}, std::move(rows));
}

Datum::Map trainingJson(const TrainingState& training)
{
    Datum::List optimizers;
    for (const auto& optimizer : training.optimizers) {
        Datum::List groups;
        for (const auto& group : optimizer.groups) {
            groups.emplace_back(groupJson(group));
        }
        optimizers.emplace_back(Datum::Map{{"path", optimizer.path}, {"kind", kindOrUnknown(optimizer.kind)},
            {"param_groups", std::move(groups)}});
    }
    Datum::List schedulers;
    for (const auto& scheduler : training.schedulers) {
        schedulers.emplace_back(Datum::Map{
            {"path", scheduler.path}, {"kind", kindOrUnknown(scheduler.kind)}, {"state", scheduler.state}});
    }
    return {{"epoch", training.epoch.value}, {"step", training.step.value},
        {"metrics", Datum::Map(training.metrics.begin(), training.metrics.end())},
        {"optimizers", std::move(optimizers)}, {"schedulers", std::move(schedulers)},
        {"grad_scaler", training.scaler ? Datum(scalerJson(*training.scaler)) : Datum()}};
}

} // namespace ckptview
