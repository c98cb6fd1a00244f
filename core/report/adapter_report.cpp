#include "core/report/adapter_report.h"

#include "core/analysis/adapter_merge.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

namespace ckptview {

namespace {

Datum alphaCell(std::optional<double> alpha)
{
    return alpha ? wholeIfItIs(*alpha) : Datum(Blank::Unknown);
}

} // namespace

std::optional<Adapter> adapterShownBy(const Survey& survey)
{
    const auto merged = mergedAdapterOf(*survey.checkpoint);
    return merged ? adapterOf(*surveyOf(merged)) : adapterOf(survey);
}

std::vector<Fact> adapterFacts(const Adapter& adapter)
{
    std::vector<Fact> facts{{"Adapter", adapter.kind, "not computed"}};
    if (adapter.isLora) {
        const auto [least, most] = std::ranges::minmax_element(adapter.layers, {}, &AdapterLayer::rank);
        facts.front().detail = fmt::format("rank {}, alpha {}",
            least->rank != most->rank ? fmt::format("{} to {}", least->rank, most->rank)
                : most->rank > 0      ? std::to_string(most->rank)
                                      : "unknown",
            adapter.alpha ? fmt::format("{:g}", *adapter.alpha) : "unknown");
        facts.push_back({"Adapts", counted(adapter.layers.size(), "layer"), listed(adapter.targets, 7)});
    }
    if (!adapter.base.empty()) {
        facts.push_back({"Base", printable(adapter.base)});
    }
    return facts;
}

std::string adapterNote(const Adapter& adapter)
{
    return adapter.obstacle.empty()
        ? adapter.assumption
        : fmt::format("The adapter's update is not shown, and it cannot be merged: {}.", adapter.obstacle);
}

Table adapterTable(const std::optional<Adapter>& adapter)
{
    std::vector<Datum::List> rows;
    if (adapter && adapter->isLora) {
        rows.push_back({adapter->kind, adapter->rank, alphaCell(adapter->alpha), adapter->targets,
            textOrBlank(adapter->base), adapter->layers.size()});
    }
    return tableOf("adapter", "Adapter",
        {{"kind", "Kind"}, {"rank", "Rank", Unit::Count}, {"alpha", "Alpha", Unit::Number},
            {"targets", "Targets"}, {"base", "Base"}, {"layers", "Layers", Unit::Count}},
        std::move(rows));
}

Table updateTable(const std::vector<AdapterUpdate>& updates)
{
    const auto figure = [](std::optional<double> value) {
        return value ? Datum(*value) : Datum(Blank::Unknown);
    };
    std::vector<Datum::List> rows;
    rows.reserve(updates.size());
    for (const auto& update : updates) {
        rows.push_back({update.name, update.rank, alphaCell(update.alpha), update.elements,
            figure(update.norm), figure(update.rms), textOrBlank(update.note)});
    }
    return tableOf("updates", "The adapter's update, by layer",
        {{"name", "Weight"}, {"rank", "Rank", Unit::Count}, {"alpha", "Alpha", Unit::Number},
            {"elements", "Elements", Unit::Count}, {"norm", "Norm", Unit::Number},
            {"rms", "RMS", Unit::Number}, {"note", "Note"}},
        std::move(rows));
}

Table updateTable(const std::optional<Adapter>& adapter)
{
    auto table = updateTable(std::vector<AdapterUpdate>());
    if (!adapter || !adapter->obstacle.empty()) {
        table.emptyText = adapter ? adapterNote(*adapter) : "";
        return table;
    }
    struct Measured {
        Adapter adapter;
        std::mutex mutex;
        std::optional<Table> table;
    };
    const auto measured = std::make_shared<Measured>();
    measured->adapter = *adapter;
    table.rows = adapter->layers.size();
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
        table.columns[column].cell = [measured, column](std::size_t row) {
            const std::scoped_lock lock(measured->mutex);
            if (!measured->table) {
                measured->table = updateTable(updatesOf(measured->adapter));
            }
            return measured->table->columns[column].cell(row);
        };
    }
    return table;
}

} // namespace ckptview
