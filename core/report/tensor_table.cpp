#include "core/report/tensor_table.h"

#include "core/analysis/findings.h"
#include "core/analysis/trees.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <set>

namespace ckptview {
namespace {

/// What a row or a branch shows. Tied tensors count once in a branch that holds both.
struct TensorTotals {
    std::uint64_t tensors = 0;
    std::uint64_t elements = 0;
    std::uint64_t sizeBytes = 0;
    const Array* first = nullptr;
    Role role = Role::Other;
    bool hasOneDType = true;
    bool hasOneRole = true;
};

/// The same of its values.
struct ValueTotals {
    Statistics statistics;
    /// An optimizer's steps and a layer's count of batches, which would drown the values beside them.
    Statistics counters;
    bool isPending = false;
    bool anyRead = false;
    Mark mark = Mark::None;
};

class TensorRows {
public:
    TensorRows(
        SurveyPtr surveyed, ScanResultsPtr scanned, const Outline* outline, const std::vector<bool>& kept)
        : survey(std::move(surveyed))
        , scan(std::move(scanned))
        , checkpoint(*survey->checkpoint)
    {
        for (const auto& role : survey->roles) {
            totalBytes += role.sizeBytes;
        }
        const auto isKept = [&](TensorId id) { return kept.empty() || kept[id]; };
        if (outline != nullptr) {
            m_branches.resize(outline->size() - checkpoint.tensors.size());
        }
        // For each tie, the branches that have counted it.
        std::set<std::pair<TensorId, NodeId>> countedTies;
        std::vector<bool> isTied(checkpoint.tensors.size());
        for (const auto& tensor : checkpoint.tensors) {
            if (tensor.tiedTo != kNoTensor) {
                isTied[tensor.tiedTo] = true;
            }
        }
        for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
            if (!isKept(id)) {
                continue;
            }
            const auto first =
                checkpoint.tensors[id].tiedTo == kNoTensor ? id : checkpoint.tensors[id].tiedTo;
            const auto isNewIn = [&](NodeId node) {
                return !isTied[first] || countedTies.emplace(first, node).second;
            };
            ++keptRows;
            if (isNewIn(kTopNode)) {
                whole.add(checkpoint.array(id));
            }
            for (auto node = outline != nullptr ? outline->parentOf(id) : kTopNode; node != kTopNode;
                node = outline->parentOf(node)) {
                auto& [totals, values] = m_branches[node - checkpoint.tensorCount()];
                const bool isNew = isNewIn(node);
                add(totals, id, isNew);
                add(values, id, isNew);
            }
        }
    }

    bool isRow(std::size_t node) const { return node < checkpoint.tensors.size(); }

    template <class Totals = TensorTotals>
    Totals totalsOf(std::size_t node) const
    {
        if (!isRow(node)) {
            return std::get<Totals>(m_branches[node - checkpoint.tensors.size()]);
        }
        Totals totals;
        add(totals, static_cast<TensorId>(node), true);
        return totals;
    }

    Datum noteOf(TensorId id) const
    {
        if (const auto* absence = checkpoint.array(id).absence()) {
            return absence->reason;
        }
        return scan && scan->notes.contains(id) ? Datum(scan->notes.at(id)) : Datum(Blank::NotApplicable);
    }

    SurveyPtr survey;
    ScanResultsPtr scan;
    const Checkpoint& checkpoint;
    std::uint64_t totalBytes = 0;
    std::uint64_t keptRows = 0;
    Tally whole;

private:
    bool isCounter(TensorId id) const
    {
        const auto& facts = survey->facts[id];
        const auto& array = checkpoint.array(id);
        if (facts.role == Role::Optimizer) {
            return checkpoint.tensors[id].key() == "step"
                || (facts.slot == nullptr && array.shape.empty() && isTree(checkpoint));
        }
        return facts.part == Role::Buffer && array.shape.empty() && !isFloat(array.dtype);
    }

    void add(TensorTotals& totals, TensorId id, bool isNew) const
    {
        const auto& array = checkpoint.array(id);
        const auto& facts = survey->facts[id];
        if (totals.first == nullptr) {
            std::tie(totals.first, totals.role) = std::pair(&array, facts.role);
        }
        totals.hasOneDType = totals.hasOneDType && array.dtype == totals.first->dtype;
        totals.hasOneRole = totals.hasOneRole && facts.role == totals.role;
        if (isNew) {
            ++totals.tensors;
            totals.elements += array.elements;
            totals.sizeBytes += array.sizeBytes;
        }
    }

    void add(ValueTotals& totals, TensorId id, bool isNew) const
    {
        if (checkpoint.array(id).isDamaged()) {
            totals.mark = Mark::Error;
        }
        if (!scan) {
            return;
        }
        totals.isPending = totals.isPending || scan->isPending(id);
        if (const auto& statistics = scan->statistics[id]) {
            totals.anyRead = true;
            if (isNew) {
                (isCounter(id) ? totals.counters : totals.statistics).add(*statistics);
            }
            if (statistics->nan + statistics->inf > 0) {
                totals.mark = std::max(totals.mark,
                    nonFiniteFaults(survey->facts[id], *statistics) > 0 ? Mark::Error : Mark::Note);
            }
        }
    }

    std::vector<std::pair<TensorTotals, ValueTotals>> m_branches;
};

void addStatisticsColumns(Table& table, const std::shared_ptr<const TensorRows>& rows)
{
    const auto add = [&](const char* key, const char* title, Unit unit,
                         Datum (*cell)(const Statistics&, DType)) {
        table
            .add(key, title, unit,
                [rows, cell, unit](std::size_t node) -> Datum {
                    const auto totals = rows->totalsOf<ValueTotals>(node);
                    // A sum over some of a branch would look like the whole.
                    if (totals.isPending) {
                        return Blank::Pending;
                    }
                    if (!totals.anyRead) {
                        return Blank::Unknown;
                    }
                    const auto& own = totals.statistics;
                    const auto& statistics = own.finite + own.nan + own.inf > 0 ? own : totals.counters;
                    if (unit == Unit::Number && statistics.finite == 0) {
                        return Blank::None;
                    }
                    const auto tensors = rows->totalsOf(node);
                    const auto dtype = valueTypeOf(*tensors.first);
                    return cell(statistics, tensors.hasOneDType && isFloat(dtype) ? dtype : DType::Float64);
                })
            .section = "stats";
    };
    add("min", "Min", Unit::Number,
        [](const Statistics& of, DType dtype) { return Datum(Real{of.min, dtype}); });
    add("max", "Max", Unit::Number,
        [](const Statistics& of, DType dtype) { return Datum(Real{of.max, dtype}); });
    add("mean", "Mean", Unit::Number,
        [](const Statistics& of, DType) { return Datum(static_cast<double>(of.mean)); });
    add("std", "Std", Unit::Number, [](const Statistics& of, DType) { return Datum(of.deviation()); });
    add("l2", "L2 norm", Unit::Number, [](const Statistics& of, DType) { return Datum(of.l2()); });
    add("zeros", "Zeros", Unit::Count, [](const Statistics& of, DType) { return Datum(of.zeros); });
    add("nan", "NaN", Unit::Count, [](const Statistics& of, DType) { return Datum(of.nan); });
    add("inf", "Inf", Unit::Count, [](const Statistics& of, DType) { return Datum(of.inf); });
}

} // namespace

void appendNameParts(std::string_view name, std::vector<std::string_view>& labels)
{
    // ONNX exporters name their tensors "/encoder/layer.0/Constant".
    for (const auto part : split(name, name.starts_with('/') ? '/' : '.')) {
        if (!part.empty()) {
            labels.push_back(part);
        }
    }
    if (labels.empty() || name.empty()) {
        labels.emplace_back(name.empty() ? "(the file itself)" : name);
    }
}

std::shared_ptr<const Outline> tensorOutline(const Survey& survey, TensorTree tree)
{
    if (tree == TensorTree::Flat) {
        return nullptr;
    }
    const auto& checkpoint = *survey.checkpoint;
    const auto outline = std::make_shared<Outline>(checkpoint.tensors.size());
    std::vector<std::size_t> signatures;
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        const auto& tensor = checkpoint.tensors[id];
        const auto& facts = survey.facts[id];
        const auto* name = survey.nameOf(id);
        std::vector<std::string_view> labels;
        std::string slotLabel;
        std::size_t folders = 0;
        if (tree == TensorTree::ByGroup) {
            const auto outside = facts.role == Role::Optimizer ? "Optimizer state"
                : facts.role == Role::Ema                      ? "EMA weights"
                                                               : "Outside the model";
            labels = {name != nullptr
                    ? std::string_view(survey.grouping.groups[survey.grouping.groupOf[facts.modelIndex]].name)
                    : outside,
                name != nullptr ? *name : tensor.path};
        } else {
            const auto parent = name != nullptr ? std::string_view(survey.model().path) : tensor.parentPath();
            if (!parent.empty()) {
                labels = split(parent, '/');
            }
            const bool isOfTree = facts.slot != nullptr && !facts.slot->stateKeys.empty();
            if (facts.slot != nullptr && !isOfTree && !labels.empty() && !facts.slot->name.empty()
                && labels.back() != facts.slot->name) {
                labels.back() = slotLabel = fmt::format("{}: {}{}", labels.back(), facts.slot->name,
                    facts.slot->basis == NameBasis::Order ? " (probably)"
                        : facts.slot->isInferred()        ? " (inferred)"
                                                          : "");
            }
            folders = labels.size();
            if (isOfTree && !facts.slot->name.empty() && parseUnsigned(tensor.key())) {
                labels.push_back(
                    slotLabel = fmt::format("{}: {} of {}{}", tensor.key(), facts.stateKey, facts.slot->name,
                        facts.slot->basis == NameBasis::Order ? " (probably)" : ""));
            } else {
                appendNameParts(name != nullptr ? *name : tensor.key(), labels);
            }
        }
        outline->place(id, labels, folders);
        if (tree == TensorTree::Folded) {
            signatures.push_back(
                std::hash<std::string>()(outline->labelOf(id) + shapeText(tensor.array->shape)));
        }
    }
    if (tree == TensorTree::Folded) {
        outline->foldRepeats(signatures);
    }
    if (tree != TensorTree::ByGroup) {
        outline->joinChains();
    }
    return outline;
}

Table tensorTable(const SurveyPtr& survey, const ScanResultsPtr& scan,
    const std::shared_ptr<const Outline>& outline, const std::vector<bool>& kept)
{
    const auto rows = std::make_shared<const TensorRows>(survey, scan, outline.get(), kept);
    Table table{"tensors", "Tensors", survey->checkpoint->tensors.size(), {}, "This file holds no tensors.",
        outline, [rows](std::size_t node) { return rows->totalsOf<ValueTotals>(node).mark; }};
    table.restricted = [survey, scan, outline](const std::vector<bool>& some) {
        return tensorTable(survey, scan, outline, some);
    };
    table.total = fmt::format("{}{}, {}, {}", kept.empty() ? "" : withCommas(rows->keptRows) + " of ",
        counted(table.rows, "tensor"), counted(rows->whole.elements, "element"),
        humanBytes(rows->whole.sizeBytes));
    const auto addForRows = [&](const char* key, const char* title,
                                Datum (*cell)(const TensorRows&, TensorId),
                                Shown shown = Shown::Everywhere) -> Column& {
        return table.add(
            key, title, Unit::Text,
            [rows, cell](std::size_t node) {
                return rows->isRow(node) ? cell(*rows, static_cast<TensorId>(node))
                                         : Datum(Blank::NotApplicable);
            },
            shown);
    };
    const auto addTotal = [&](const char* key, const char* title, Unit unit,
                              Datum (*cell)(const TensorTotals&)) -> Column& {
        return table.add(key, title, unit, [rows, cell, unit](std::size_t node) {
            const auto totals = rows->totalsOf(node);
            return rows->isRow(node) && !totals.first->shapeKnown && unit != Unit::Text
                ? Datum(Blank::Unknown)
                : cell(totals);
        });
    };

    addForRows("path", "Tensor", [](const TensorRows& of, TensorId id) {
        return Datum(of.checkpoint.tensors[id].path);
    }).tooltip = [rows](std::size_t node) {
        return rows->isRow(node) ? rows->checkpoint.tensors[node].path
                                 : counted(rows->totalsOf(node).tensors, "tensor");
    };
    addForRows(
        "name", "Name",
        [](const TensorRows& of, TensorId id) {
            return of.survey->nameOf(id) != nullptr ? Datum(*of.survey->nameOf(id))
                                                    : Datum(Blank::NotApplicable);
        },
        Shown::Nowhere);
    addForRows("shape", "Shape", [](const TensorRows& of, TensorId id) {
        return of.checkpoint.array(id).shapeKnown ? Datum(of.checkpoint.array(id).shape)
                                                  : Datum(Blank::Unknown);
    });
    addTotal("dtype", "Type", Unit::Text, [](const TensorTotals& of) {
        return of.first == nullptr ? Datum(Blank::NotApplicable)
            : !of.hasOneDType      ? Datum("mixed")
            : of.first->shapeKnown ? Datum(of.first->dtypeName())
                                   : Datum(Blank::Unknown);
    });
    if (survey->checkpoint->decoding.stored) {
        addForRows("scheme", "Decoded from", [](const TensorRows& of, TensorId id) {
            const auto& encoding = of.checkpoint.array(id).encoding;
            return textOrBlank(encoding ? std::string_view(encoding->scheme) : "");
        });
    }
    addTotal("role", "Role", Unit::Text, [](const TensorTotals& of) {
        return of.hasOneRole ? Datum(nameOf(of.role)) : Datum("mixed");
    }).tooltip = [rows](std::size_t node) {
        return rows->isRow(node) ? std::string(rows->survey->facts[node].reason) : "";
    };
    addTotal("elements", "Elements", Unit::Count, [](const TensorTotals& of) { return Datum(of.elements); });
    addTotal("bytes", "Size", Unit::Bytes, [](const TensorTotals& of) { return Datum(of.sizeBytes); });
    table.add(
        "", "Share", Unit::Share,
        [rows](std::size_t node) {
            return static_cast<double>(rows->totalsOf(node).sizeBytes)
                / static_cast<double>(std::max<std::uint64_t>(rows->totalBytes, 1));
        },
        Shown::WindowOnly);
    if (scan) {
        addStatisticsColumns(table, rows);
    }
    addForRows("tied_to", "Tied to", [](const TensorRows& of, TensorId id) {
        const auto first = of.checkpoint.tensors[id].tiedTo;
        return first == kNoTensor ? Datum(Blank::NotApplicable) : Datum(of.checkpoint.tensors[first].path);
    });
    addForRows("state_of", "State of", [](const TensorRows& of, TensorId id) {
        return textOrBlank(of.survey->facts[id].slot != nullptr ? of.survey->facts[id].slot->name : "");
    }).tooltip = [rows](std::size_t node) {
        return rows->isRow(node) && rows->survey->facts[node].slot != nullptr
            ? std::string(reasonOf(rows->survey->facts[node].slot->basis))
            : "";
    };
    if (!survey->trace.empty()) {
        addForRows("layer_class", "Layer", [](const TensorRows& of, TensorId id) {
            return textOrBlank(of.survey->nameOf(id) != nullptr
                    ? of.survey->trace[of.survey->facts[id].modelIndex].layerClass
                    : "");
        });
        addForRows("python_type", "Python type", [](const TensorRows& of, TensorId id) {
            return textOrBlank(of.survey->nameOf(id) != nullptr
                    ? of.survey->trace[of.survey->facts[id].modelIndex].type
                    : "");
        });
    }
    addForRows("note", "Note", [](const TensorRows& of, TensorId id) { return of.noteOf(id); });
    addForRows(
        "part_of", "Part of",
        [](const TensorRows& of, TensorId id) {
            const auto* weight = of.survey->facts[id].partOf;
            if (weight == nullptr) {
                return Datum(Blank::NotApplicable);
            }
            // In the model, it is named as its parts are.
            const auto& model = of.survey->model();
            const bool isNamed = of.survey->nameOf(id) != nullptr && weight->parentPath() == model.path
                && weight->key().starts_with(model.prefix);
            return Datum(
                isNamed ? weight->key().substr(model.prefix.size()) : std::string_view(weight->path));
        },
        survey->checkpoint != survey->decoded ? Shown::Everywhere : Shown::Nowhere);
    return table;
}

} // namespace ckptview
