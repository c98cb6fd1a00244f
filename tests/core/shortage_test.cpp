#include "core/analysis/compare/diff.h"
#include "core/analysis/findings.h"
#include "core/convert/conversion.h"
#include "core/layouts/opening.h"
#include "core/remote/locations.h"
#include "tests/support/counting_store.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QScopeGuard>
#ifndef _WIN32
#include <sys/resource.h>
#endif

using namespace ckptview;
using namespace ckptview::test;

/// Few descriptors are enough, and running out of something says nothing of the checkpoint.
class TestShortage : public QObject {
    Q_OBJECT

    /// Until the result is destroyed.
    static auto limitDescriptors([[maybe_unused]] unsigned count)
    {
#ifdef _WIN32
        // It has no such limit, and there a file is open only during a read.
        return qScopeGuard([]{});
#else
        rlimit usual{};
        ::getrlimit(RLIMIT_NOFILE, &usual);
        const rlimit low{count, usual.rlim_max};
        if (::setrlimit(RLIMIT_NOFILE, &low) != 0) {
            throw Error("the limit cannot be set");
        }
        return qScopeGuard([usual] { ::setrlimit(RLIMIT_NOFILE, &usual); });
#endif
    }

    static QString findingsAt(const Location& location)
    {
        const auto survey = surveyOf(openCheckpoint(location));
        Scan scan(survey->checkpoint, {.verifyChecksums = true});
        scan.run();
        return spaced(findingsOf(*survey, scan.results().get()), &Finding::seen);
    }

    /// "shortage", or what was said instead.
    static QString outcomeAt(const Location& location)
    {
        try {
            return "findings: " + findingsAt(location);
        } catch (const Error& error) {
            return error.kind() == ErrorKind::Shortage ? "shortage" : error.what();
        } catch (const std::bad_alloc&) {
            return "shortage";
        }
    }

private slots:
    void hundredsOfShardsAreWrittenReadAndCompared()
    {
        constexpr int kShards = 300;
        QStringList entries;
        for (int index = 0; index < kShards; ++index) {
            entries << QString("'layers.%1.weight': '@2 = %1 0.5'").arg(index);
        }
        const auto source = madeSurvey("{" + entries.join(',') + "}");
        const ScratchFolder scratch;
        const auto shard = [&](const SurveyPtr& survey, const std::string& folder) {
            makeFolders(scratch.path(folder));
            Conversion conversion(planConversion(survey, {.maxShardBytes = 8}),
                scratch.path(folder + "/model.safetensors"), false);
            QCOMPARE(std::ssize(conversion.run().paths), kShards + 1);
        };
        const auto limit = limitDescriptors(96);

        shard(source, "a");
        const auto a = surveyOf(openCheckpoint(scratch.path("a")));
        shard(a, "b");
        const auto b = surveyOf(openCheckpoint(scratch.path("b")));

        QCOMPARE(findingsAt(locationOf(scratch.path("b"))), "");
        Comparison comparison(a, b, {});
        comparison.run();
        QCOMPARE(
            std::ranges::count(comparison.results()->rows, Status::Identical, &PairResult::status), kShards);
        for (const auto& tensor : source->checkpoint->tensors) {
            const auto id = findTensor(*b, tensor.path);
            QCOMPARE(valueBytesOf(b->checkpoint->array(id)), valueBytesOf(*tensor.array));
        }
    }

    void aShardThatWasReplacedWhileClosedIsNotRead()
    {
        const ScratchFolder scratch;
        const auto limit = limitDescriptors(96);
        std::vector<FilePtr> files;
        for (int number = 1; number <= 100; ++number) {
            files.push_back(locationOf(scratch.write(std::to_string(number), "old")).open());
        }
        QVERIFY(QFile::remove(scratch.path("1").c_str()));
        scratch.write("1", "newer");

        VERIFY_CONTAINS(errorOf([&] { files[0]->whole(); }), "overwritten");
        QCOMPARE(files[1]->whole(), "old");
    }

    void havingNoDescriptorIsAShortage()
    {
#ifdef __SANITIZE_ADDRESS__
        QSKIP("The sanitizers' own checks need descriptors");
#elif defined(_WIN32)
        QSKIP("Windows has no limit to lower");
#endif
        const auto limit = limitDescriptors(0);
        QCOMPARE(outcomeAt(locationOf(fixture("layouts/llama_shards"))), "shortage");
        QCOMPARE(outcomeAt(locationOf(fixture("pytorch/layers.pt"))), "shortage");
    }

    void aShortageAtAnyCallIsNeverDamage_data()
    {
        QTest::addColumn<std::string>("path");
        QTest::addColumn<bool>("isOfMemory");
        for (const auto* name : {"layouts/llama_shards", "layouts/llama_shards.zip",
                 "layouts/llama/model.safetensors", "layouts/pipeline", "layouts/trainer_lora",
                 "programs/two_ranks", "gguf/split", "onnx/external.onnx", "keras/shards/model.weights.json",
                 "hdf5/summed.h5", "tensorflow/split", "jax/assorted", "pytorch/layers.pt.gz"}) {
            QTest::addRow("descriptors, %s", name) << fixture(name) << false;
            QTest::addRow("memory, %s", name) << fixture(name) << true;
        }
    }

    void aShortageAtAnyCallIsNeverDamage()
    {
        QFETCH(std::string, path);
        QFETCH(bool, isOfMemory);
        const auto usual = outcomeAt(locationOf(path));
        QVERIFY2(usual.startsWith("findings"), qPrintable(usual));
        for (int failing = 1;; ++failing) {
            std::atomic<int> made = 0;
            StoreCalls calls;
            calls.before = [&] {
                if (++made == failing) {
                    isOfMemory ? throw std::bad_alloc()
                               : throw Error(ErrorKind::Shortage, {}, "too many open files");
                }
            };

            const auto outcome = outcomeAt(countedLocation(path, calls));

            QVERIFY2(outcome == "shortage" || outcome == usual,
                qPrintable(QString("call %1: %2").arg(failing).arg(outcome)));
            if (made < failing) {
                QVERIFY(failing > 3);
                break;
            }
        }
    }
};

CKPTVIEW_TEST(TestShortage)
#include "shortage_test.moc"
