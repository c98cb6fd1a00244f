#pragma once

#include "core/layouts/listing.h"
#include "core/layouts/rank_set.h"
#include "core/model/checkpoint.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

struct PlannedPart {
    /// Relative to the folder.
    std::string file;
    PartRole role = PartRole::Weights;
    /// Where its content stands in the checkpoint.
    std::string key;
    /// Why it is ignored.
    std::string note;
    /// It leaves the paths of lone weights bare, and stands among them under its key.
    bool isExtra = false;
    /// The files that it is read together with, if it is one rank's.
    std::shared_ptr<const RankSet> set;
    /// Its reader, where its place in the folder says more than its bytes do.
    Parsed (*read)(const Input&, Checkpoint&) = nullptr;
};

/// What the files of a folder are to the one checkpoint that it holds. It rests on names alone,
/// except where a file's name says nothing. Files that it leaves out get their reason when it is read.
struct FolderLayout {
    /// Such as "transformers".
    std::string_view kind;
    /// The main weights first. Shards follow from their index.
    std::vector<PlannedPart> parts;
    /// What it needs and lacks, each as a clause: "its weights are missing".
    std::vector<std::string> missing;
    std::vector<Omission> omissions;
    Datum::Map metadata;
    /// Its weights stand under their key even if nothing else is read.
    bool keepsKeys = false;
    /// Nothing in it is a checkpoint of its own, whatever it looks like.
    bool isClosed = false;

    bool hasWeights() const;
    /// Whether the file, or a file in the folder of that name, has a place already.
    bool claims(std::string_view path) const;
    void ignore(std::string file, std::string note);
};

/// Nothing if the folder is not one checkpoint.
std::optional<FolderLayout> layoutOf(const Listing& folder);

// The kinds of folder, a file each. layoutOf() tries them in this order.
std::optional<FolderLayout> leRobotLayout(const Listing& folder);
std::optional<FolderLayout> pipelineLayout(const Listing& folder);
std::optional<FolderLayout> distributedLayout(const Listing& folder);
std::optional<FolderLayout> accelerateLayout(const Listing& folder);
std::optional<FolderLayout> transformersLayout(const Listing& folder);
std::optional<FolderLayout> deepSpeedLayout(const Listing& folder);
std::optional<FolderLayout> shardedSafetensorsLayout(const Listing& folder);
std::optional<FolderLayout> rankFilesLayout(const Listing& folder);
std::optional<FolderLayout> orbaxLayout(const Listing& folder);
std::optional<FolderLayout> savedModelLayout(const Listing& folder);
std::optional<FolderLayout> portedModelLayout(const Listing& folder);
std::optional<FolderLayout> onnxVariantsLayout(const Listing& folder);
std::optional<FolderLayout> loneFileLayout(const Listing& folder);

// What the kinds share. `inner` is a sub-folder of `folder`, or "".

/// Adds the weights that Hugging Face's libraries would load from there, and gives each other set its
/// reason. False if there is no trace of any.
bool addUsualWeights(
    FolderLayout& layout, const Listing& folder, const std::string& inner, const std::string& key);
/// Adds optimizers, schedulers, configs and the like. Their keys start with `keyPrefix`.
void addSideFiles(
    FolderLayout& layout, const Listing& folder, const std::string& inner, const std::string& keyPrefix = {});
/// Adds the checkpoint files that a script saved beside a trainer's own, such as "ema.pt".
void addCompanions(FolderLayout& layout, const Listing& folder);
/// Adds the files that each rank wrote for itself; their weights only for want of others. False if there are
/// none.
bool addRankFiles(
    FolderLayout& layout, const Listing& folder, const std::string& inner, const std::string& keyPrefix = {});
/// Adds the DeepSpeed step that lies in the folder, or in the sub-folder that "latest" names. False if there
/// is none.
bool addDeepSpeedFiles(FolderLayout& layout, const Listing& folder);

/// The sub-folder with the DeepSpeed step that the file "latest" names; "" if there is none.
std::string latestStepIn(const Listing& folder);

} // namespace ckptview
