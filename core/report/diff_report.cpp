#include "core/report/diff_report.h"

#include "core/analysis/compare/exceptions.h"
#include "core/analysis/compare/verdict.h"
#include "core/io/text.h"
#include "core/report/change_map.h"
#include "core/report/overview_report.h"
#include "core/report/tensor_table.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <functional>

namespace ckptview {
namespace {

struct DiffTotals {
    std::array<std::size_t, kStatusCount> counts{};
    /// Over the weights: a step counter that doubles would drown a module's real change.
    std::optional<Difference> weights;
    std::optional<Difference> others;
    std::uint64_t nonFiniteA = 0;
    std::uint64_t nonFiniteB = 0;
    bool gainedNonFinite = false;
    bool areOthersBuffers = true;
    bool lacksNorms = false;

    const std::optional<Difference>& difference() const { return weights ? weights : others; }
    bool isPending() const { return counts[static_cast<std::size_t>(Status::Pending)] > 0; }

    void add(const Diff& diff, std::size_t row)
    {
        const auto& result = diff.rows[row];
        ++counts.at(static_cast<std::size_t>(result.status));
        nonFiniteA += result.nonFiniteA.value_or(0);
        nonFiniteB += result.nonFiniteB.value_or(0);
        gainedNonFinite = gainedNonFinite || (result.nonFiniteA && result.nonFiniteB > result.nonFiniteA);
        if (!result.difference) {
            return;
        }
        const auto part = diff.plan->a->facts[diff.plan->pairs[row].a].part;
        areOthersBuffers = areOthersBuffers && (part == Role::Parameter || part == Role::Buffer);
        auto& sum = part == Role::Parameter ? weights : others;
        if (sum) {
            sum->add(*result.difference);
        } else {
            sum = result.difference;
        }
        // A ratio to the norm of only the tensors that were read would be too large.
        lacksNorms = lacksNorms || diff.plan->pairs[row].isKnownSame;
        if (lacksNorms) {
            sum->squaresA = 0;
        }
    }

    std::string summary() const
    {
        std::vector<std::string> parts;
        for (auto status = kStatusCount; status-- > 0;) {
            if (counts.at(status) > 0) {
                parts.push_back(fmt::format(
                    "{} {}", withCommas(counts.at(status)), titleOf(static_cast<Status>(status))));
            }
        }
        const auto changed = counts[static_cast<std::size_t>(Status::Changed)];
        // Otherwise "12 changed" would stand unexplained beside a change of 0.
        if (weights && weights->isEqual && changed > 0 && parts.size() == 2
            && counts[static_cast<std::size_t>(Status::Identical)] > 0) {
            return fmt::format("only {} moved", counted(changed, areOthersBuffers ? "buffer" : "non-weight"));
        }
        return joined(parts, ", ");
    }
};

std::string hintText(const Diff& diff, std::size_t row)
{
    const auto& result = diff.rows[row];
    if (result.hint == Hint::Renamed) {
        return fmt::format("renamed {} {}", result.status == Status::OnlyA ? "to" : "from",
            diff.plan->pairs[result.otherRow].name);
    }
    return result.hint == Hint::Transposed && result.note.empty() ? "transposed" : result.note;
}

/// "[3, 5]", or "[3, 5] → [5, 3]" where the sides differ.
std::string bothSides(const Array* a, const Array* b, std::string (*describe)(const Array&))
{
    if (a == nullptr || b == nullptr) {
        return describe(a != nullptr ? *a : *b);
    }
    return describe(*a) == describe(*b) ? describe(*a) : describe(*a) + " → " + describe(*b);
}

void addSideColumns(Table& table, const DiffPtr& diff)
{
    const auto add = [&](const std::string& key, const char* title, Shown shown,
                         const std::function<Datum(const Diff&, std::size_t)>& cell) {
        table.add(
            key, title, Unit::Text,
            [diff, cell](std::size_t node) {
                return node < diff->rows.size() ? cell(*diff, node) : Datum(Blank::NotApplicable);
            },
            shown);
    };
    add("", "Shape", Shown::Everywhere, [](const Diff& of, std::size_t row) {
        return bothSides(of.plan->storedA(row), of.plan->storedB(row),
            [](const Array& array) { return array.shapeKnown ? shapeText(array.shape) : "unknown"; });
    });
    add("", "Type", Shown::Everywhere, [](const Diff& of, std::size_t row) {
        return bothSides(of.plan->storedA(row), of.plan->storedB(row),
            [](const Array& array) { return std::string(typeTitleOf(array)); });
    });
    add("", "Note", Shown::Everywhere, hintText);
    for (const bool isA : {true, false}) {
        const std::string side = isA ? "_a" : "_b";
        const auto arrayOf = isA ? &DiffPlan::storedA : &DiffPlan::storedB;
        const auto ifKnown = [arrayOf](Datum (*cell)(const Array&)) {
            return [arrayOf, cell](const Diff& of, std::size_t row) {
                const auto* array = (*of.plan.*arrayOf)(row);
                return array != nullptr && array->shapeKnown ? cell(*array) : Datum();
            };
        };
        add("dtype" + side, "", Shown::Nowhere,
            ifKnown([](const Array& array) { return Datum(array.dtypeName()); }));
        add("shape" + side, "", Shown::Nowhere,
            ifKnown([](const Array& array) { return Datum(array.shape); }));
        add("path" + side, "", Shown::Nowhere, [isA](const Diff& of, std::size_t row) {
            const auto id = isA ? of.plan->pairs[row].a : of.plan->pairs[row].b;
            return id == kNoTensor ? Datum()
                                   : Datum((isA ? of.plan->a : of.plan->b)->checkpoint->tensors[id].path);
        });
    }
    add("hint", "", Shown::Nowhere, [](const Diff& of, std::size_t row) {
        return textOrBlank(std::to_array({"", "transposed", "renamed", "reordered"})
                .at(static_cast<std::size_t>(of.rows[row].hint)));
    });
    add("other_name", "", Shown::Nowhere, [](const Diff& of, std::size_t row) {
        return of.rows[row].hint >= Hint::Renamed && !of.plan->pairs[row].reordering
            ? Datum(of.plan->pairs[of.rows[row].otherRow].name)
            : Datum();
    });
    add("note", "", Shown::Nowhere,
        [](const Diff& of, std::size_t row) { return textOrBlank(of.rows[row].note); });
}

std::string settingText(const Datum& value, int digits)
{
    if (const auto* list = value.get<Datum::List>()) {
        std::vector<std::string> items;
        for (const auto& item : *list) {
            items.push_back(settingText(item, digits));
        }
        return "[" + joined(items, ", ") + "]";
    }
    const auto* real = value.get<Real>();
    return value == Datum(Blank::NotApplicable)                     ? "(absent)"
        : real != nullptr && real->value != std::trunc(real->value) ? shortNumber(real->value, digits)
                                                                    : value.text();
}

std::vector<std::string> diffWarnings(const DiffPlan& plan)
{
    std::vector<std::string> warnings;
    for (const auto& [side, survey] : {std::pair("A: ", plan.a), std::pair("B: ", plan.b)}) {
        for (const auto& warning : survey->warnings) {
            warnings.push_back(side + warning);
        }
    }
    return warnings;
}

/// The change of each module group, for a report that has no tree.
Table moduleChangeTable(const Diff& diff)
{
    const auto& survey = *diff.plan->a;
    std::vector<DiffTotals> totals(survey.grouping.groups.size());
    for (std::size_t row = 0; row < diff.rows.size(); ++row) {
        if (const auto id = diff.plan->pairs[row].a; id != kNoTensor && survey.nameOf(id) != nullptr) {
            totals[survey.grouping.groupOf[survey.facts[id].modelIndex]].add(diff, row);
        }
    }
    std::vector<Datum::List> rows;
    for (std::size_t group = 0; group < totals.size() && totals.size() > 1 && !diff.plan->isOfTraces();
        ++group) {
        const auto& difference = totals[group].difference();
        rows.push_back({survey.grouping.groups[group].name,
            difference ? difference->relativeL2() : std::nullopt, totals[group].summary()});
    }
    return tableOf("modules", "Change of the weights, by module",
        {{"name", "Module"}, {"rel_l2", "Relative change", Unit::Change}, {"statuses", "Tensors"}},
        std::move(rows));
}

} // namespace

std::shared_ptr<const Outline> diffOutline(const DiffPlan& plan)
{
    if (plan.isOfTraces()) {
        return nullptr;
    }
    const auto outline = std::make_shared<Outline>(plan.pairs.size());
    for (NodeId row = 0; row < plan.pairs.size(); ++row) {
        const auto& pair = plan.pairs[row];
        const auto& survey = pair.a != kNoTensor ? *plan.a : *plan.b;
        const auto id = pair.a != kNoTensor ? pair.a : pair.b;
        const auto& tensor = survey.checkpoint->tensors[id];
        const bool isInModel = survey.nameOf(id) != nullptr;
        auto labels = isInModel || tensor.parentPath().empty() ? std::vector<std::string_view>()
                                                               : split(tensor.parentPath(), '/');
        const auto folders = labels.size();
        appendNameParts(isInModel ? pair.name : tensor.key(), labels);
        outline->place(row, labels, folders);
    }
    outline->joinChains();
    return outline;
}

Sign signOf(Status status)
{
    constexpr std::array<Sign, kStatusCount> kSigns{
        {{"=", Hue::Good}, {"≈", Hue::Good}, {"≈", Hue::Good}, {"Δ", Hue::SideA}, {"≠", Hue::Warning},
            {"−", Hue::SideB}, {"+", Hue::SideB}, {"?", Hue::Error}, {"", Hue::Faint}}};
    return kSigns.at(static_cast<std::size_t>(status));
}

std::vector<std::string> diffNotes(const DiffPlan& plan)
{
    auto notes = plan.notes;
    if (auto note = networkNote(plan); !note.empty()) {
        notes.insert(notes.begin(), std::move(note));
    }
    return notes;
}

Table diffTable(
    const DiffPtr& diff, const std::shared_ptr<const Outline>& outline, const std::vector<bool>& kept)
{
    const auto branches = std::make_shared<const std::vector<DiffTotals>>(outline
            ? outline->totals<DiffTotals>(
                  [&](DiffTotals& totals, NodeId row) { totals.add(*diff, row); }, kept)
            : std::vector<DiffTotals>());
    const auto isRow = [diff](std::size_t node) { return node < diff->rows.size(); };
    const auto totalsOf = [diff, branches](std::size_t node) {
        if (node >= diff->rows.size()) {
            return (*branches)[node - diff->rows.size()];
        }
        DiffTotals totals;
        totals.add(*diff, node);
        return totals;
    };
    const auto measure = [totalsOf](std::optional<double> (Difference::*of)() const) {
        return [totalsOf, of](std::size_t node) {
            const auto totals = totalsOf(node);
            const auto& difference = totals.difference();
            return totals.isPending() ? Datum(Blank::Pending)
                                      : Datum(difference ? (*difference.*of)() : std::nullopt);
        };
    };

    Table table{"tensors", "Tensors", diff->rows.size(), {}, "Neither file holds a tensor.", outline,
        [totalsOf, first = diff->firstDivergent()](std::size_t node) {
            return totalsOf(node).gainedNonFinite || node == first ? Mark::Error : Mark::None;
        }};
    table.add("name", "Name", Unit::Text, [diff, isRow](std::size_t node) {
        return isRow(node) ? Datum(diff->plan->pairs[node].name) : Datum(Blank::NotApplicable);
    });
    auto& status = table.add("status", "Status", Unit::Text, [diff, isRow, totalsOf](std::size_t node) {
        return isRow(node) ? Datum(nameOf(diff->rows[node].status)) : Datum(totalsOf(node).summary());
    });
    status.display = [diff, isRow, totalsOf](std::size_t node) {
        return isRow(node) ? std::string(titleOf(diff->rows[node].status)) : totalsOf(node).summary();
    };
    status.sign = [totalsOf](std::size_t node) {
        const auto totals = totalsOf(node);
        auto worst = kStatusCount - 1;
        while (worst > 0 && totals.counts.at(worst) == 0) {
            --worst;
        }
        return totals.gainedNonFinite ? Sign{"!", Hue::Error} : signOf(static_cast<Status>(worst));
    };
    table.restricted = [diff, outline](
                           const std::vector<bool>& some) { return diffTable(diff, outline, some); };
    auto& change = table.add("rel_l2", "Relative change", Unit::Change, measure(&Difference::relativeL2));
    change.tooltip = [isRow](std::size_t node) {
        return isRow(node) ? "|b - a| / |a|"
                           : "|b - a| / |a| over the parameters below, or over all tensors if there are none";
    };
    change.sortKey = [totalsOf, cell = change.cell](std::size_t node) {
        const auto totals = totalsOf(node);
        const auto& difference = totals.difference();
        // What grew from zero has no ratio, and is as changed as anything finite can be.
        return totals.gainedNonFinite                                         ? Datum(HUGE_VAL)
            : difference && difference->squaresA == 0 && !difference->isEqual ? Datum(1e300)
                                                                              : cell(node);
    };
    table.add("max_abs", "Largest gap", Unit::Number, measure(&Difference::maxAbs));
    table.add("cosine", "Cosine", Unit::Number, measure(&Difference::cosine)).display =
        [cell = measure(&Difference::cosine)](std::size_t node) {
            const auto cosine = cell(node).number();
            return cosine ? fmt::format("{:.6f}", *cosine) : cellText(cell(node), Unit::Number);
        };
    const auto shown = std::ranges::any_of(diff->rows,
                           [](const PairResult& row) { return row.nonFiniteA > 0U || row.nonFiniteB > 0U; })
        ? Shown::Everywhere
        : Shown::WindowOnly;
    addSideColumns(table, diff);
    for (const bool isA : {true, false}) {
        table.add(
            isA ? "non_finite_a" : "non_finite_b", isA ? "NaN, Inf in A" : "NaN, Inf in B", Unit::Count,
            [diff, isRow, totalsOf, isA](std::size_t node) {
                const auto totals = totalsOf(node);
                return totals.isPending() ? Datum(Blank::Pending)
                    : isRow(node) ? Datum(isA ? diff->rows[node].nonFiniteA : diff->rows[node].nonFiniteB)
                                  : Datum(isA ? totals.nonFiniteA : totals.nonFiniteB);
            },
            shown);
    }
    for (const bool isA : {true, false}) {
        table.add(
            isA ? "axes_a" : "axes_b", "", Unit::Text,
            [diff, isRow, isA](std::size_t node) {
                const auto how = isRow(node) ? diff->plan->pairs[node].reordering : std::nullopt;
                return how && how->isOfA == isA && !how->axes.empty() ? Datum(how->axes) : Datum();
            },
            Shown::Nowhere);
    }
    return table;
}

Table settingTable(const std::shared_ptr<const DiffPlan>& plan)
{
    Table table{"settings", "Settings that differ", plan->settings.size(), {}, "None."};
    table.add("key", "Setting", Unit::Text, [plan](std::size_t row) {
        return row < plan->settings.size() ? Datum(plan->settings[row].key) : Datum(Blank::NotApplicable);
    });
    for (const auto side : {&SettingChange::a, &SettingChange::b}) {
        const bool isA = side == &SettingChange::a;
        table
            .add(isA ? "a" : "b", isA ? "A" : "B", Unit::Text,
                [plan, side](std::size_t row) {
                    return row < plan->settings.size() ? plan->settings[row].*side
                                                       : Datum(Blank::NotApplicable);
                })
            .display = [plan, side](std::size_t row) {
            if (row >= plan->settings.size()) {
                return std::string();
            }
            const auto& change = plan->settings[row];
            // As few digits as tell the sides apart.
            int digits = 3;
            while (digits < 17 && settingText(change.a, digits) == settingText(change.b, digits)) {
                ++digits;
            }
            return settingText(change.*side, digits);
        };
    }
    return table;
}

LineChart errorByDepth(const Diff& diff, std::vector<std::size_t>* rows)
{
    LineChart chart{.title = "Relative error, in order of execution",
        .isLogarithmic = true,
        .markText = "first divergence"};
    const auto& plan = *diff.plan;
    const auto first = diff.firstDivergent();
    for (std::size_t row = 0; row < diff.rows.size(); ++row) {
        if (row != first
            && (!plan.isComparable(row) || plan.a->facts[plan.pairs[row].a].role != Role::Other)) {
            continue;
        }
        if (row == first) {
            chart.marked = chart.values.size();
        }
        const auto& difference = diff.rows[row].difference;
        chart.labels.push_back(plan.pairs[row].name);
        chart.values.push_back(
            difference ? difference->relativeL2().value_or(difference->isEqual ? 0 : NAN) : NAN);
        if (rows != nullptr) {
            rows->push_back(row);
        }
    }
    return chart;
}

Report diffReport(const DiffPtr& diff, bool listsIdentical, bool hasPictures)
{
    const auto& plan = *diff->plan;
    std::vector<NodeId> rows;
    for (NodeId row = 0; row < diff->rows.size(); ++row) {
        if (listsIdentical || diff->rows[row].status != Status::Identical) {
            rows.push_back(row);
        }
    }
    if (!listsIdentical && isOfQuantizing(plan)) {
        std::ranges::stable_sort(rows, std::greater(), [&](NodeId row) {
            const auto& difference = diff->rows[row].difference;
            return difference ? difference->relativeL2().value_or(0) : 0;
        });
    }
    auto tensors = withRows(diffTable(diff), std::move(rows));
    if (!listsIdentical) {
        std::tie(tensors.title, tensors.emptyText) = std::pair("Tensors that are not identical", "None.");
    }
    Report report{fmt::format("{} against {}", fileNameOf(plan.a->checkpoint->path),
                      fileNameOf(plan.b->checkpoint->path)),
        {{"A", plan.a->checkpoint->path}, {"B", plan.b->checkpoint->path}}, {verdictOf(*diff)},
        {moduleChangeTable(*diff), settingTable(diff->plan), std::move(tensors)}};
    std::ranges::move(diffNotes(plan), std::back_inserter(report.paragraphs));
    if (const auto& options = plan.options; options.atol || options.rtol) {
        report.facts.push_back({"Tolerances",
            fmt::format("atol {:g}, rtol {:g}", options.atol.value_or(0), options.rtol.value_or(0))});
    }
    if (auto advice = loadStateDictAdvice(*diff); !advice.empty()) {
        report.paragraphs.push_back(std::move(advice));
    }
    for (const auto& warning : diffWarnings(plan)) {
        report.paragraphs.push_back("Warning, " + warning);
    }
    if (plan.isOfTraces()) {
        report.lineCharts.push_back(errorByDepth(*diff));
    }
    if (hasPictures) {
        report.layerMap = changeMap(diff, pairGrid(plan, pairOrder(plan)));
    }
    return report;
}

Datum::Map diffJson(const Diff& diff)
{
    Datum::Map summary;
    for (std::size_t status = 0; const auto count : diff.counts()) {
        if (const auto each = static_cast<Status>(status++); each != Status::Pending) {
            summary.emplace_back(nameOf(each), count);
        }
    }
    const auto first = diff.firstDivergent();
    return {{"summary", std::move(summary)},
        {"first_divergent", first ? Datum(diff.plan->pairs[*first].name) : Datum()},
        {"verdict", verdictOf(diff)}, {"load_state_dict", textOrBlank(loadStateDictAdvice(diff))},
        {"notes", diffNotes(*diff.plan)}, {"warnings", diffWarnings(*diff.plan)}};
}

} // namespace ckptview
