#include "core/analysis/runs/measure_cache.h"
#include "core/analysis/runs/run.h"
#include "core/formats/json.h"
#include "core/io/output_file.h"
#include "core/io/text.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/test_support.h"

#include <QDir>
#include <QTemporaryDir>

using namespace ckptview;

class TestRun : public QObject {
    Q_OBJECT

    std::unique_ptr<QTemporaryDir> m_folder;

    std::string pathOf(const std::string& name) const
    {
        return joinPath(m_folder->path().toStdString(), name);
    }

    void put(const std::string& fixture, const std::string& name, std::size_t length = SIZE_MAX) const
    {
        writeFile(pathOf(name), test::contentsOf(test::fixture("analysis/" + fixture)).substr(0, length));
    }

    Run measured(const RunOptions& options = {}, const Run* earlier = nullptr) const
    {
        auto run = indexRun(std::vector{m_folder->path().toStdString()}, options, earlier);
        Progress progress;
        measureRun(run, options, progress);
        return run;
    }

    static std::string lastGoodOf(const Run& run)
    {
        const auto good = run.lastGood();
        return good ? run.points[*good].file : "";
    }

private slots:
    void init()
    {
        m_folder = std::make_unique<QTemporaryDir>();
        for (const std::string name : {"warm.pt", "middle.pt", "last.pt", "figures.json"}) {
            put("run/" + name, name);
        }
    }

    void saysWhereTheSearchForLogsStops()
    {
        const auto problems = [&] { return measured().log().problems; };
        // With the run's own folder and "samples", these make 200.
        for (int i = 1; i <= 198; ++i) {
            QVERIFY(QDir().mkpath(QString::fromStdString(pathOf("samples/" + std::to_string(i)))));
        }
        QVERIFY(problems().empty());
        QVERIFY(QDir().mkpath(QString::fromStdString(pathOf("tensorboard"))));
        const auto found = problems();
        QCOMPARE(found.size(), 1U);
        QCOMPARE(found.front().source, pathOf("samples/198") + "/");
        QCOMPARE(found.front().level, LogProblem::Level::Fault);
    }

    void ordersByStepAndMeasuresAsTorchDoes()
    {
        const auto run = measured();
        QCOMPARE(test::spaced(run.points, &RunPoint::file), "warm.pt middle.pt last.pt");
        const JsonDocument figures(test::contentsOf(pathOf("figures.json")));
        for (const auto& point : run.points) {
            const auto whole = point.measures->whole;
            QCOMPARE(whole.l2(), figures.root()[point.file]["weight_l2"].number().value_or(-1));
            QCOMPARE(whole.relativeChange().value_or(-1),
                figures.root()[point.file]["rel_change"].number().value_or(-1));
            QVERIFY(point.learningRate == 0.05 && point.lossScale == 65536 && point.problems().empty());
        }
        QCOMPARE(lastGoodOf(run), "last.pt");
    }

    void nothingIsGoodUntilItsValuesAreRead()
    {
        const auto run = indexRun(std::vector{pathOf("last.pt"), pathOf("warm.pt")}, {});
        QVERIFY(run.points[0].step == 1 && !run.isMeasured() && !run.lastGood());
    }

    void stopsAtTheFirstTrouble_data()
    {
        QTest::addColumn<QString>("words");
        QTest::newRow("nan.pt") << "2.bias holds 2 NaN of 2 values. Hit first: 2.";
        QTest::newRow("exploded.pt") << "more than doubled";
        QTest::newRow("scale_fell.pt") << "fell to 256, from a peak of 65536";
        QTest::newRow("loss_jumped.pt") << "loss jumped from 1 to 9";
    }

    void stopsAtTheFirstTrouble()
    {
        QFETCH(QString, words);
        put(QTest::currentDataTag(), "next.pt");
        const auto run = measured();
        QVERIFY(run.firstBad() == 3U);
        QCOMPARE(lastGoodOf(run), "last.pt");
        QVERIFY2(contains(verdictOf(run), words.toStdString()), verdictOf(run).c_str());
    }

    void aDamagedCheckpointStopsNothing()
    {
        put("run/warm.pt", "warm_2.pt", 100);
        const auto run = measured();
        QCOMPARE(test::spaced(run.points, &RunPoint::file), "warm.pt warm_2.pt middle.pt last.pt");
        QVERIFY(!run.points[1].error.empty() && run.points[2].measures && run.points[3].measures);
        QCOMPARE(lastGoodOf(run), "warm.pt");
    }

    void aHalfWrittenCheckpointOfALiveRunIsTriedAgain()
    {
        const RunOptions live{.isLive = true};
        auto run = measured(live);
        for (const std::size_t length : {0, 100, 2800}) {
            put("nan.pt", "next.pt", length);
            run = measured(live, &run);
            QVERIFY(!run.firstBad());
            QCOMPARE(lastGoodOf(run), "last.pt");
        }
        put("nan.pt", "next.pt");
        const auto indexed = indexRun(std::vector{run.folder}, live, &run);
        QVERIFY(indexed.points[2].measures && !indexed.points[3].measures);
        QVERIFY(measured(live, &run).firstBad() == 3U);
    }

    void aChangeIsMeasuredAgainWhenTheCheckpointBeforeGoes()
    {
        const auto changeOfLast = [](const Run& run) {
            return run.points.back().measures->whole.relativeChange();
        };
        const QTemporaryDir cache;
        const RunOptions options{.cacheFolder = cache.path().toStdString()};
        const auto before = measured(options);
        removeFile(pathOf("middle.pt"));
        QVERIFY(changeOfLast(measured()) != changeOfLast(before));
        QVERIFY(changeOfLast(measured(options, &before)) == changeOfLast(measured()));
    }

    void theCacheServesAFileThatProvedNoCopy()
    {
        const QTemporaryDir cache;
        const RunOptions options{.cacheFolder = cache.path().toStdString()};
        removeFile(pathOf("middle.pt"));
        put("run/middle.pt", "step_2.pt");
        writeFile(
            pathOf("final.safetensors"), test::contentsOf(test::fixture("layouts/llama/model.safetensors")));
        const auto first = measured(options);

        auto run = indexRun(std::vector{first.folder}, options);
        QVERIFY(run.points.back().mayBeCopy && !run.isMeasured());
        takeCachedMeasures(run.points, options);
        QVERIFY(run.points.back().isStep() && run.isMeasured());
        QCOMPARE(run.points.back().measures->after, first.points.back().measures->after);
    }

    void cacheServesUnchangedFilesAndSurvivesDamage()
    {
        const QTemporaryDir cache;
        const RunOptions options{.cacheFolder = cache.path().toStdString()};
        const auto editCache = [&](const char* from, const char* to) {
            for (const auto& entry : QDir(cache.filePath("runs")).entryInfoList(QDir::Files)) {
                const auto path = entry.filePath().toStdString();
                writeFile(
                    path, QByteArray::fromStdString(test::contentsOf(path)).replace(from, to).toStdString());
            }
        };
        QVERIFY(!measured(options).firstBad());
        editCache(R"("errors")", R"("errors": ["from the cache"], "spare")");
        QVERIFY(contains(verdictOf(measured(options)), "from the cache"));
        editCache("{", "");
        QVERIFY(!measured(options).firstBad());
        put("nan.pt", "last.pt");
        QVERIFY(measured(options).firstBad() == 2U);
    }
};

CKPTVIEW_TEST(TestRun)
#include "run_test.moc"
