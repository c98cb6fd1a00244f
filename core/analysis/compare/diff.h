#pragma once

#include "core/analysis/compare/settings_diff.h"
#include "core/analysis/survey.h"
#include "core/numerics/difference.h"
#include "core/numerics/workload.h"

#include <array>

namespace ckptview {

enum class Status : std::uint8_t {
    Identical,
    Rounded,
    Close,
    Changed,
    OtherShape,
    OnlyA,
    OnlyB,
    Unreadable,
    Pending
};
constexpr std::size_t kStatusCount = 9;

/// As in the JSON output: "only_a".
std::string_view nameOf(Status status);
/// For people: "only in A".
std::string_view titleOf(Status status);
/// Whether it makes the files differ. A pair that cannot be read is not known to be the same.
inline bool isDifference(Status status)
{
    return status >= Status::Changed && status != Status::Pending;
}

struct DiffOptions {
    /// Also the tensors outside the models, by path.
    bool all = false;
    /// Where neither is given they are 0, but for two traces they follow the dtype.
    std::optional<double> atol;
    std::optional<double> rtol;
    std::vector<Renaming> renamings;
    /// Does not read what lies in files with the same hash on both sides, and so has no sums for it.
    bool trustsHashes = false;
};

/// How PyTorch's weight is read, to lie like another framework's kernel.
struct Reordering {
    bool isOfA = false;
    /// As numpy.transpose takes them; empty where it is only reshaped.
    std::vector<std::size_t> axes;
    /// The window is reversed too.
    bool isMirrored = false;

    /// "A transposed", "B's axes reordered (2, 3, 1, 0)".
    std::string inWords() const;
};

/// What the indexes say, and a few values where a kernel's shape allows two layouts.
struct DiffPlan {
    struct Pair {
        std::string name;
        TensorId a = kNoTensor;
        TensorId b = kNoTensor;
        /// What is compared in a tensor's place, if anything: a GGUF weight with its rows put back.
        ArrayPtr viewA;
        ArrayPtr viewB;
        /// The same bytes of files with one hash, which are therefore not read.
        bool isKnownSame = false;
        /// Where that is what a view does.
        std::optional<Reordering> reordering;
    };

    SurveyPtr a;
    SurveyPtr b;
    DiffOptions options;
    std::vector<Pair> pairs;
    std::vector<SettingChange> settings;
    std::vector<std::string> notes;

    bool isOfTraces() const { return !a->trace.empty() && !b->trace.empty(); }
    const Array* arrayA(std::size_t row) const
    {
        return pairs[row].viewA || pairs[row].a == kNoTensor ? pairs[row].viewA.get()
                                                             : &a->checkpoint->array(pairs[row].a);
    }
    const Array* arrayB(std::size_t row) const
    {
        return pairs[row].viewB || pairs[row].b == kNoTensor ? pairs[row].viewB.get()
                                                             : &b->checkpoint->array(pairs[row].b);
    }
    /// The same before any reordering, with the shape that the file shows.
    const Array* storedA(std::size_t row) const
    {
        return pairs[row].reordering ? &a->checkpoint->array(pairs[row].a) : arrayA(row);
    }
    const Array* storedB(std::size_t row) const
    {
        return pairs[row].reordering ? &b->checkpoint->array(pairs[row].b) : arrayB(row);
    }

    /// Both sides are there, with shapes that compare value by value.
    bool isComparable(std::size_t row) const;
};

enum class Hint : std::uint8_t { None, Transposed, Renamed, Reordered };

struct PairResult {
    Status status = Status::Pending;
    Hint hint = Hint::None;
    /// For a hint on an unpaired tensor, the row on the other side.
    std::size_t otherRow = 0;
    /// Where the values were compared.
    std::optional<Difference> difference;
    /// Nothing where that side is absent or not read.
    std::optional<std::uint64_t> nonFiniteA;
    std::optional<std::uint64_t> nonFiniteB;
    std::string note;
};

struct Diff {
    std::shared_ptr<const DiffPlan> plan;
    /// One for each of the plan's pairs.
    std::vector<PairResult> rows;
    bool isComplete = false;

    std::array<std::size_t, kStatusCount> counts() const;
    bool hasDifferences() const;
    /// For two traces, the first record in order of execution that is outside the tolerances.
    std::optional<std::size_t> firstDivergent() const;
};

using DiffPtr = std::shared_ptr<const Diff>;

/// Compares two checkpoints on all cores, in bounded memory.
class Comparison {
public:
    Comparison(SurveyPtr a, SurveyPtr b, DiffOptions options);

    /// Throws Cancelled or FileChangedError. After a cancel, calling it again does what is left.
    void run();
    /// These may be called from any thread, while it runs.
    DiffPtr results() const;
    const Progress& progress() const { return m_workload.progress(); }

private:
    struct PieceResult {
        Difference difference;
        std::string failure;
    };

    /// A row is one item if its sides compare, else one for each side, to count its non-finite values.
    struct Item {
        std::size_t row;
        const Array* a;
        const Array* b;
    };

    void work(const Piece& piece);
    void finish(std::span<const Piece> pieces);
    void addHints();
    void verifyUnchanged() const;

    Workload m_workload;
    std::vector<Item> m_items;
    std::vector<PieceResult> m_pieces;
    mutable std::mutex m_mutex;
    Diff m_diff;
};

} // namespace ckptview
