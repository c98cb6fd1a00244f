#include "core/analysis/compare/diff.h"
#include "core/formats/registry.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/inflate.h"
#include "core/io/output_file.h"
#include "core/layouts/opening.h"
#include "core/numerics/scan.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/test_support.h"

#include <QFile>
#include <QTemporaryDir>

#include <thread>

using namespace ckptview;

class TestScan : public QObject {
    Q_OBJECT

    /// From inside the pool, work runs on one thread and so in a known order.
    static void onOneThread(const std::function<void()>& action)
    {
        forEach(2, [&](std::size_t task) {
            if (task == 0) {
                action();
            }
        });
    }

private slots:
    void poolRunsEachItemOnceEvenWhenNested()
    {
        std::vector<std::atomic<int>> visits(400);
        forEach(20, [&](std::size_t outer) {
            forEach(20, [&](std::size_t inner) { ++visits[20 * outer + inner]; });
        });
        QCOMPARE(std::count(visits.begin(), visits.end(), 1), 400);
    }

    void poolRethrowsAFailureAndGoesOnServing()
    {
        QCOMPARE(test::errorOf([] { forEach(1000, [](std::size_t) { throw Error("broken"); }); }), "broken");
        std::atomic<int> done = 0;
        forEach(10, [&](std::size_t) { ++done; });
        QCOMPARE(done.load(), 10);
    }

    void urgentWorkOvertakesAnEndlessBatch()
    {
        std::atomic<std::uint64_t> background = 0;
        std::atomic<bool> wasCancelled = false;
        std::jthread endless([&](const std::stop_token& stop) {
            const CancelScope scope(stop);
            setThreadPriority(Priority::Run);
            wasCancelled =
                test::errorOf([&] { forEach(SIZE_MAX, [&](std::size_t) { ++background; }); }) == "cancelled";
        });
        while (background == 0) {
            std::this_thread::yield();
        }
        std::vector<std::uint64_t> seen(2000);
        forEach(seen.size(), [&](std::size_t index) { seen[index] = background; });
        endless.request_stop();
        endless.join();
        QVERIFY(wasCancelled);
        // Taking turns would give every item another count. Only items under way can still add to it.
        QVERIFY(std::ranges::unique(seen).begin() - seen.begin() < 100);
    }

    void workloadTakesPrioritisedItemsFirstAndResumesAfterACancel()
    {
        Workload workload;
        for (const std::uint64_t pieces : {1, 1, 2, 1}) {
            workload.add(pieces * Workload::kPieceElements);
        }
        workload.prioritise(std::vector<std::size_t>{3, 2});
        std::vector<std::size_t> worked;
        std::vector<std::size_t> finished;
        std::stop_source stop;
        const Workload::Steps steps{[&](const Piece& piece) {
                                        worked.push_back(piece.item);
                                        if (worked.size() == 3) {
                                            stop.request_stop();
                                            throwIfCancelled();
                                        }
                                    },
            {}, [&](std::span<const Piece> pieces) { finished.push_back(pieces.front().item); }};
        QString failure;
        onOneThread([&] {
            const CancelScope scope(stop.get_token());
            failure = test::errorOf([&] { workload.run(steps); });
        });
        QCOMPARE(failure, "cancelled");
        QCOMPARE(worked, (std::vector<std::size_t>{3, 2, 2}));
        QCOMPARE(finished, std::vector<std::size_t>{3});

        onOneThread([&] { workload.run(steps); });
        QCOMPARE(worked.size(), 6U);
        QCOMPARE(finished, (std::vector<std::size_t>{3, 2, 0, 1}));
        QCOMPARE(workload.progress().fraction(), 1);
    }

    void cancelledScanIsPendingUntilItIsResumed()
    {
        Scan scan(test::madeCheckpoint("{'a': '@3 #tie', 'b': '@3 #tie', 'c': '@2 meta', 'd': '@0'}"), {});
        {
            std::stop_source stop;
            stop.request_stop();
            const CancelScope scope(stop.get_token());
            QCOMPARE(test::errorOf([&] { scan.run(); }), "cancelled");
        }
        QVERIFY(scan.results()->isPending(tensorIdAt(0)) && !scan.results()->isComplete);
        scan.run();
        const auto results = scan.results();
        QVERIFY(results->isComplete && results->tensorsDone == 4);
        QVERIFY(results->statistics[1].value_or(Statistics()).mean == 2);
        QVERIFY(!results->statistics[2] && results->notes.at(tensorIdAt(2)) == "gone");
    }

    void checksumCoversBytesThatNoTensorUses()
    {
        const auto checkpoint = test::madeCheckpoint("{'whole': '@10 #tie', 'start': '@4 #tie'}");
        const auto source = checkpoint->array(tensorIdAt(0)).strided()->source;
        const auto crcOf = [&](std::size_t length) {
            const auto bytes = source->head(length);
            return crc32Of(std::as_bytes(std::span(bytes)), 0);
        };
        for (const std::size_t length : {40, 16}) {
            checkpoint->checksums = {{source, crcOf(length), "entry"}};
            for (const auto least : {tensorIdAt(0), tensorIdAt(1)}) {
                Scan scan(checkpoint, {true, [&](TensorId id) { return id >= least; }});
                scan.run();
                QCOMPARE(scan.results()->wrongChecksums.empty(), length == 40);
            }
        }
    }

    void aFileThatChangesGivesAnErrorAndNoFigures_data()
    {
        QTest::addColumn<QString>("how");
        QTest::addColumn<QString>("message");
        QTest::newRow("replaced") << "replace" << "was overwritten";
        QTest::newRow("rewritten in place") << "rewrite" << "was overwritten";
        QTest::newRow("cut short") << "cut" << "was overwritten";
        QTest::newRow("removed") << "remove" << "was removed";
    }

    void aFileThatChangesGivesAnErrorAndNoFigures()
    {
        QFETCH(QString, how);
        QFETCH(QString, message);
        const QTemporaryDir folder;
        QFile file(folder.filePath("model.safetensors"));
        const auto path = file.fileName().toStdString();
        const auto bytes = test::contentsOf(test::fixture("arrays/layers.safetensors"));
        writeFile(path, bytes);
        const auto survey = surveyOf(openCheckpoint(path));
        if (how == "replace") {
            writeFile(path, bytes);
        } else if (how == "rewrite") {
            QVERIFY(file.open(QIODevice::ReadWrite | QIODevice::Unbuffered) && file.seek(file.size() - 1)
                && file.putChar(1));
            QVERIFY(file.setFileTime(QDateTime::currentDateTime().addSecs(5), QFile::FileModificationTime));
        } else {
            QVERIFY(how == "cut" ? file.resize(10) : file.remove());
        }

        Scan scan(survey->checkpoint, {});
        QVERIFY(test::errorOf([&] { scan.run(); }).contains(file.fileName() + " " + message));
        QCOMPARE(scan.results()->tensorsDone, 0U);
        Comparison comparison(survey, survey, {});
        QVERIFY(test::errorOf([&] { comparison.run(); }).contains(message));
        QVERIFY(comparison.results()->rows.front().status == Status::Pending);
    }
};

CKPTVIEW_TEST(TestScan)
#include "scan_test.moc"
