#include "core/analysis/runs/numbered_names.h"
#include "core/layouts/browsing.h"
#include "core/layouts/opening.h"
#include "tests/support/command_line.h"
#include "tests/support/counting_store.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QJsonArray>

using namespace ckptview;
using namespace ckptview::test;

/// TensorFlow's, Flax's and Orbax's checkpoints as their owners name them: whole, damaged, and in runs.
class TestBundles : public QObject {
    Q_OBJECT

private slots:
    void accountsForEveryFile_data()
    {
        QTest::addColumn<QString>("commands");
        QTest::addColumn<std::string>("opened");
        QTest::addColumn<QString>("format");
        QTest::addColumn<int>("parameters");
        const auto row = [](const char* name, const char* commands, const char* opened, const char* format,
                             int parameters) {
            QTest::newRow(name) << commands << std::string(opened) << format << parameters;
        };
        // A kernel of 4 x 3 and its bias. Only a SavedModel says that the table of 5 is not trained.
        const auto* run = "cp $F/tensorflow/run/* .";
        row("an index", run, "ckpt-2.index", "tensorflow", 20);
        row("a prefix", run, "ckpt-2", "tensorflow", 20);
        row("a data file", run, "ckpt-2.data-00000-of-00001", "tensorflow", 20);
        row("the list of checkpoints", run, "checkpoint", "tensorflow", 20);
        row("a SavedModel", "cp -r $F/tensorflow/saved_model/* .", "", "tensorflow", 15);
        row("a SavedModel's graph", "cp -r $F/tensorflow/saved_model/* .", "saved_model.pb", "tensorflow",
            15);
        row("by name", "cp $F/tensorflow/by_name/* .; touch model.ckpt-1.meta", "", "tensorflow", 300 + 10);
        row("Keras 3", "cp $F/tensorflow/keras/* .", "", "tensorflow", 15 + 6);
        row("a step with items", "cp -r $F/jax/items/6/* .", "", "orbax", 15);
        row("a tree's description", "cp -r $F/jax/files/* .", "_METADATA", "orbax", 24);
        row("nnx", "cp -r $F/jax/nnx/* .", "", "orbax", 15 + 6);
        row("an older step", "mkdir 5; cp -r $F/old_jax/mixed 5/default", "5", "orbax", 15);
        row("Flax's shards", "cp $F/jax/shards/* .", "", "flax", 20);
        row("Flax alone", "cp $F/jax/flax_run/checkpoint_2 flax_model.msgpack; echo {} >config.json", "",
            "flax", 15);
        row("Flax beside safetensors", "cp $F/layouts/llama/* $F/jax/shards/* .; touch tf_model.h5", "",
            "safetensors", 348);
        row("exports beside PyTorch's",
            "cp $F/layouts/llama/model.safetensors net.pt; cp $F/tensorflow/keras/* $F/jax/*.msgpack .", "",
            "safetensors", 348);
    }

    void accountsForEveryFile()
    {
        QFETCH(QString, commands);
        QFETCH(std::string, opened);
        QFETCH(QString, format);
        QFETCH(int, parameters);
        const ScratchFolder scratch;
        scratch.arrange(commands);
        const auto info = infoOn(scratch.path(opened));
        QCOMPARE(info["format"].toString(), format);
        QCOMPARE(info["model"].toObject()["parameters"].toInt(), parameters);
        if (format != "safetensors") {
            QVERIFY(fieldOf(info["parts"], "note").filter("Its name is not").isEmpty());
        }
        const auto check = runCli({"check", scratch.path(opened), "--json"});
        QVERIFY2(fieldOf(check.json()["findings"], "severity")
                     .filter(QRegularExpression("warning|error"))
                     .isEmpty(),
            qPrintable(check.output));
    }

    void followsNoPathOutOfTheFolder()
    {
        const ScratchFolder scratch;
        scratch.arrange("cp -r $F/tensorflow/run here; cp -r here there; printf 'model_checkpoint_path: "
                        "\"%s/there/ckpt-\\\\062\"' \"$PWD\" >here/checkpoint");
        QCOMPARE(openCheckpoint(scratch.path("here"))->parts.front().location.path,
            scratch.path("here/ckpt-2.index"));
    }

    void namesWhatIsDamaged_data()
    {
        QTest::addColumn<std::string>("copied");
        QTest::addColumn<QString>("commands");
        QTest::addColumn<QStringList>("words");
        const auto row = [](const char* name, const char* copied, const char* commands,
                             const QStringList& words) {
            QTest::newRow(name) << std::string(copied) << commands << words;
        };
        row("a lost data file", "tensorflow/by_name", "rm *00002-of*",
            {"incomplete", "dense/kernel", "data-00002-of-00003"});
        row("a cut data file", "tensorflow/split", "truncate -s 100 *00001-of*", {"truncated", "wide"});
        row("a flip in a partition", "tensorflow/split", "flip *00001-of* 7", {"checksum_mismatch", "wide"});
        row("a flip in the graph", "tensorflow/keras", "flip *.data* 2900", {"graph of saved objects"});
        row("a flip in the index", "tensorflow/keras", "flip *.index 50", {"does not match its checksum"});
        row("a cut index", "tensorflow/keras", "truncate -s 500 *.index", {"TensorFlow index", "truncated"});
        row("a lost index", "tensorflow/keras", "rm *.index", {"not ckpt.index"});
        row("a frozen SavedModel", "tensorflow/saved_model", "rm -r variables", {"constants of the graph"});
        row("a cut msgpack", "jax/flax_run", "rm *_2 *_4; truncate -s 100 *_6", {"truncated"});
        row("a lost chunk", "jax/files", "rm params.grid/1.0", {"incomplete", "params/grid", "chunk 1.0"});
        row("a lost shard of zarr 3", "jax/zarr3_files", "rm params.grid/c/0/1",
            {"params/grid", "chunk c/0/1"});
        row("a cut chunk", "jax/files", "truncate -s 20 params.grid/1.0", {"unreadable", "params/grid"});
        row("a flip in a shard's index", "jax/zarr3_files", "flip params.grid/c/0/1 40",
            {"params/grid", "checksum"});
        row("a lost array", "jax/files", "rm -r params.grid", {"incomplete", "params/grid"});
        row("lost values", "jax/assorted", "rm ocdbt.process_0/d/*", {"incomplete", "long"});
        row("a lost tree", "jax/assorted", "rm d/*", {"incomplete", "is missing"});
        row("a flip in the manifest", "jax/raw", "flip manifest.ocdbt 30", {"manifest.ocdbt", "checksum"});
        row("stores not yet joined", "jax/processes", "rm manifest.ocdbt", {"what each process wrote"});
        row("a lost description", "jax/raw", "rm _METADATA", {"lacks _METADATA"});
        row("a lost item", "jax/items/6", "rm -r data", {"item data is missing"});
    }

    void namesWhatIsDamaged()
    {
        QFETCH(std::string, copied);
        QFETCH(QString, commands);
        QFETCH(QStringList, words);
        const ScratchFolder scratch;
        scratch.arrange(
            QString("flip() { tail -c +$(($2 + 1)) $1 | head -c 1 | LC_ALL=C tr '\\0-\\377' '\\1-\\377\\0' | "
                    "dd of=$1 bs=1 seek=$2 conv=notrunc status=none; }; cp -r $F/%1/. .; %2")
                .arg(copied.c_str(), commands));
        const auto check = runCli({"check", scratch.path(""), "--json"});
        QVERIFY(check.status > 0);
        for (const auto& word : words) {
            QVERIFY2((check.output + check.errors).contains(word),
                qPrintable(word + " in " + check.output + check.errors));
        }
    }

    void aManagersFolderIsARun_data()
    {
        QTest::addColumn<QString>("commands");
        QTest::addColumn<QString>("steps");
        QTest::addColumn<int>("errors");
        const auto row = [](const char* name, const char* commands, const char* steps, int errors) {
            QTest::newRow(name) << QString("mkdir run; cd run; ") + commands << steps << errors;
        };
        row("TensorFlow", "cp $F/tensorflow/run/* .", "4 8 12", 0);
        row("TensorFlow, half saved", "cp $F/tensorflow/run/* .; rm ckpt-3.index", "4 8 ", 1);
        row("TensorFlow, started afresh",
            "cp $F/tensorflow/run/* .; for f in ckpt-1.*; do cp $f ckpt-4${f#ckpt-1}; done", "4 8 12 4", 0);
        row("Flax", "cp $F/jax/flax_run/* .", "2 4 6", 0);
        row("Orbax", "cp -r $F/jax/run/* .", "2 4 6", 0);
        row("Orbax, half saved", "cp -r $F/jax/run/* .; mkdir 8.orbax-checkpoint-tmp", "2 4 6 ", 1);
        row("Flax through Orbax", "cp -r $F/old_jax/run/* .", "4 6", 0);
    }

    void aManagersFolderIsARun()
    {
        QFETCH(QString, commands);
        QFETCH(QString, steps);
        QFETCH(int, errors);
        const ScratchFolder scratch;
        scratch.arrange(commands);
        const auto checkpoints =
            runCli({"run", scratch.path("run"), "--no-cache", "--json"}).json().value("checkpoints");
        QCOMPARE(fieldOf(checkpoints, "step").join(' '), steps);
        QCOMPARE(fieldOf(checkpoints, "error").filter("incomplete").size()
                + fieldOf(checkpoints, "error").filter("missing").size(),
            errors);
        const auto places = browseFolder(scratch.path(""));
        QCOMPARE(places.size(), 1U);
        QCOMPARE(places.front().kind, PlaceEntry::Kind::Run);
        QCOMPARE(places.front().checkpoints, steps.split(' ').size());
    }

    void orbaxsMetricsChooseTheBest()
    {
        const auto best = runCli({"run", fixture("jax/run"), "--best", "loss", "--no-cache", "--json"})
                              .json()["best"]
                              .toObject();
        QCOMPARE(best["file"].toString(), "4");
        QCOMPARE(best["value"].toDouble(), 0.5);
    }

    void kerasNamesCountEpochsFromOneAndItsLogFromZero()
    {
        std::vector<RunPoint> points;
        for (const auto* name :
            {"01-0.53.keras", "resnet50_02.weights.h5", "epoch3.h5", "best.h5", "step_4.h5", "4_5.h5"}) {
            points.push_back({.file = name});
        }
        placeKerasEpochs(points);
        QStringList epochs;
        for (const auto& point : points) {
            epochs << QString::number(point.atEpoch.value_or(-1));
        }
        QCOMPARE(epochs.join(' '), "0 1 2 -1 -1 -1");
    }

    void kerasFilesAreToldFromData()
    {
        const ScratchFolder scratch;
        scratch.arrange("cp $F/keras/two.h5 a_1.h5; cp $F/keras/two_weights.h5 a_2.h5; cp "
                        "$F/keras/half.weights.h5 a_3.h5; cp $(ls $F/hdf5/*.h5 | head -n 1) images.h5");
        QCOMPARE(browseFolder(scratch.path("")).size(), 3U);
    }

    void kerasShardsAreOneCheckpoint()
    {
        const auto whole = openCheckpoint(fixture("keras/shards/model.weights.json"));
        QCOMPARE(openCheckpoint(fixture("keras/shards"))->tensors.size(), whole->tensors.size());
        QCOMPARE(browseFolder(fixture("keras/shards")).size(), 1U);
    }

    void aCheckpointsSizeCountsItsDataFiles()
    {
        const auto places = browseFolder(fixture("tensorflow/run"));
        QCOMPARE(places.size(), 3U);
        QCOMPARE(places.front().sizeBytes, openCheckpoint(places.front().path)->sizeOnDiskBytes());
    }

    void openingReadsNoChunk()
    {
        StoreCalls calls;
        const auto checkpoint = openCheckpoint(countedLocation(fixture("jax/files"), calls));
        QCOMPARE(checkpoint->tensors.size(), 1U);
        // _CHECKPOINT_METADATA, _METADATA and .zarray.
        QCOMPARE(calls.opens.load(), 3U);
    }
};

CKPTVIEW_TEST(TestBundles)
#include "bundles_test.moc"
