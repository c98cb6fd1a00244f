#include "ui/dialogs/copy_program_dialog.h"

#include "core/io/file_system.h"
#include "core/io/text.h"
#include "core/remote/hosts.h"
#include "ui/look.h"
#include "ui/theme/flat_style.h"

#include <QBoxLayout>
#include <QFileDialog>
#include <QGridLayout>
#include <QLabel>
#include <QProgressBar>
#include <QPushButton>

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>

namespace ckptview::ui {

CopyProgramDialog::CopyProgramDialog(QWidget* parent, QString host, QString folder)
    : QDialog(parent)
    , m_host(std::move(host))
    , m_folder(std::move(folder))
    , m_headline(headingLabel())
    , m_text(plainLabel())
    , m_source(plainLabel())
    , m_destination(plainLabel())
    , m_remark(dimLabel())
    , m_progress(new QProgressBar)
    , m_go(new QPushButton)
    , m_cancel(new QPushButton)
{
    auto* facts = new QGridLayout;
    for (int row = 0; const auto& [name, value] : {std::pair("From", m_source), {"To", m_destination}}) {
        auto* label = dimLabel(name);
        label->setWordWrap(false);
        label->setMinimumWidth(0);
        facts->addWidget(label, row, 0, Qt::AlignTop);
        facts->addWidget(value, row++, 1);
    }
    facts->setColumnStretch(1, 1);
    facts->setHorizontalSpacing(px(kPadding));
    facts->setVerticalSpacing(px(4));
    m_facts = panelOf(facts);
    m_progress->setAccessibleName("Progress");
    m_progress->setFixedHeight(px(12));
    m_progress->setTextVisible(false);
    m_go->setProperty(kAccentProperty, true);
    // A stray Enter must not write to a host.
    m_go->setAutoDefault(false);
    setLayout(columnOf({m_headline, m_text, m_facts, m_remark, m_progress, rowOf({{}, m_go, m_cancel})}));
    layout()->setContentsMargins(px(kPadding), px(kPadding), px(kPadding), px(kPadding));
    layout()->setSpacing(px(kGap));
    setWindowTitle("Copy ckptview-cli to " + m_host);
    setAttribute(Qt::WA_DeleteOnClose);
    // Copied first, because an action replaces itself.
    connect(m_go, &QPushButton::clicked, this, [this] { std::invoke(std::function(m_action)); });
    connect(m_cancel, &QPushButton::clicked, this, &QDialog::reject);
    connect(this, &QDialog::finished, this, [this] { m_job.cancel(); });
    logIn();
}

CopyProgramDialog::~CopyProgramDialog()
{
    releaseInBackground(std::move(m_login));
}

void CopyProgramDialog::say(const QString& headline, const QString& text, Step step)
{
    m_headline->setText(headline);
    m_text->setText(text);
    m_facts->hide();
    m_remark->hide();
    m_progress->hide();
    m_go->setText(step.text);
    m_go->setHidden(step.text.isEmpty());
    m_action = std::move(step.action);
    m_cancel->setText("Cancel");
    m_cancel->setFocus();
    fit();
}

void CopyProgramDialog::fit()
{
    layout()->invalidate();
    setFixedSize(px(600), layout()->totalHeightForWidth(px(600)));
}

void CopyProgramDialog::logIn()
{
    say("Connecting to " + m_host + "…",
        "This asks which system it runs. Nothing is copied until you say so.", {});
    m_job.start(
        [host = toPath(m_host), folder = toPath(m_folder)] {
            auto login = std::make_shared<ProgramCopy>(host);
            const auto system = login->system();
            const auto path = joinPath(folder, "ckptview-cli-linux-" + system.machine);
            return std::tuple(std::move(login), system, isFile(path) ? fromPath(path) : QString());
        },
        [this](auto found) {
            QString path;
            std::tie(m_login, m_system, path) = std::move(found);
            path.isEmpty() ? askForFile() : read(path);
        },
        [this](const Failure& failure) { showFailure(failure); });
}

void CopyProgramDialog::askForFile(const QString& problem)
{
    const auto machine = qs(m_system.machine);
    say(m_host + " needs ckptview-cli for Linux on " + machine,
        "This build of ckptview does not carry that program. Either install the wheel on the host, with "
        "“pip install ckptview-" CKPTVIEW_VERSION
        "-*" + machine
            + ".whl”, or download the bare program "
              "“ckptview-cli-" CKPTVIEW_VERSION "-linux-"
            + machine + "” to this machine and choose it here."
            + (problem.isEmpty() ? "" : "\n\n⚠ " + problem),
        {"Choose a &file…", [this] {
             auto* chooser = new QFileDialog(this, "Choose ckptview-cli for the host");
             chooser->setFileMode(QFileDialog::ExistingFile);
             chooser->setAttribute(Qt::WA_DeleteOnClose);
             connect(chooser, &QFileDialog::fileSelected, this, &CopyProgramDialog::read);
             chooser->open();
         }});
}

void CopyProgramDialog::read(const QString& path)
{
    m_job.start([machine = m_system.machine, file = toPath(path)] { return readProgramFor(machine, file); },
        [this, path](std::string program) { askToCopy(path, std::move(program)); },
        [this](const Failure& failure) { askForFile(oneLine(failure.message.toStdString())); });
}

void CopyProgramDialog::askToCopy(const QString& path, std::string program)
{
    const auto size = qs(humanBytes(program.size()));
    say("Copy ckptview-cli to " + m_host + "?",
        "It is one file of " + size + ", for Linux on " + qs(m_system.machine)
            + ". Nothing else changes on the host, and deleting the file undoes it.",
        {"&Copy " + size,
            [this, bytes = std::make_shared<std::string>(std::move(program))] { copy(std::move(*bytes)); }});
    m_source->setText(path);
    m_destination->setText(m_host + ":" + qs(m_system.destination));
    m_facts->show();
    if (const auto own = chosenRemoteCommand(toPath(m_host)); !own.empty()) {
        setOrHide(m_remark,
            "Your remote command, “" + oneLine(own) + "”, comes first, so it will have to name the copy.");
    }
    fit();
}

void CopyProgramDialog::copy(std::string program)
{
    const auto showProgress = [this, size = program.size()](std::uint64_t arrived) {
        m_text->setText(qs(humanBytes(arrived) + " of " + humanBytes(size) + " have arrived."));
        m_progress->setValue(static_cast<int>(100 * std::min<std::uint64_t>(arrived, size) / size));
    };
    say("Copying ckptview-cli to " + m_host + "…", {}, {});
    showProgress(0);
    m_progress->show();
    fit();
    // The job has the only hold on the login, so that cancelling ends it, off the UI thread.
    m_job.start(
        [login = std::move(m_login), program = std::move(program), showProgress](
            const Job::Post& post) mutable {
            std::exchange(login, {})->send(std::move(program),
                [&](std::uint64_t arrived) { post([showProgress, arrived] { showProgress(arrived); }); });
            return true;
        },
        [this](bool) { showEnd(); }, [this](const Failure& failure) { showFailure(failure); });
}

void CopyProgramDialog::showEnd()
{
    const auto own = chosenRemoteCommand(toPath(m_host));
    if (own.empty()) {
        say("ckptview-cli is on " + m_host, "The window and the command line now find it by themselves, as",
            {});
        Q_EMIT copied();
    } else {
        say("ckptview-cli is on " + m_host + ", but is not used yet",
            "Your remote command, “" + oneLine(own) + "”, comes first. Clear it, or have it start",
            {"&Remote command…", [this] {
                 accept();
                 Q_EMIT remoteCommandRequested();
             }});
    }
    // Whole, to be copied into a command.
    m_text->setText(m_text->text() + "\n" + qs(m_system.destination));
    m_cancel->setText("Close");
    fit();
}

void CopyProgramDialog::showFailure(const Failure& failure)
{
    say("ckptview-cli was not copied", "⚠ " + oneLine(failure.message.toStdString()),
        {"&Try again", [this] { logIn(); }});
    m_cancel->setText("Close");
}

} // namespace ckptview::ui
