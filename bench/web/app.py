"""A small bookshop: Flask, SQLAlchemy's ORM and Jinja2, on SQLite."""

import os
import sys

from flask import Flask, abort, redirect, render_template, request, url_for
from sqlalchemy import create_engine, event, func, select
from sqlalchemy.orm import joinedload, scoped_session, selectinload, sessionmaker

from bench.web.models import Author, Base, Book, Review, first_stock

PAGE_SIZE = 20

app = Flask(__name__)
engine = create_engine(f"sqlite:///{os.environ['BOOKSHOP_DATABASE']}")
db = scoped_session(sessionmaker(engine))


@event.listens_for(engine, "connect")
def skip_syncing(connection, _):
    """Waiting for the disk would be most of the slowest requests' time."""
    connection.execute("PRAGMA synchronous = OFF")


@app.teardown_appcontext
def close_session(_):
    db.remove()


@app.template_filter()
def money(cents):
    return f"${cents / 100:,.2f}"


@app.get("/books")
def catalogue():
    page, words = request.args.get("page", 1, type=int), request.args.get("q", "")
    matching = Book.title.contains(words)
    total = db.scalar(select(func.count(Book.id)).where(matching))
    books = db.scalars(
        select(Book)
        .where(matching)
        .options(joinedload(Book.author), selectinload(Book.tags))
        .order_by(Book.published.desc(), Book.id)
        .offset((page - 1) * PAGE_SIZE)
        .limit(PAGE_SIZE)
    ).all()
    pages = -(-total // PAGE_SIZE)
    return render_template("catalogue.html", books=books, page=page, pages=pages, words=words)


@app.get("/books/<int:book_id>")
def book_page(book_id):
    return render_template("book.html", book=db.get(Book, book_id) or abort(404))


@app.post("/books/<int:book_id>/reviews")
def add_review(book_id):
    book = db.get(Book, book_id) or abort(404)
    stars, text = request.form.get("stars", 0, type=int), request.form["text"].strip()
    if not 1 <= stars <= 5 or not text:
        abort(400)
    # The oldest review goes, so that neither the database nor the pages grow in a long run.
    book.reviews = [*book.reviews[1:], Review(stars=stars, text=text)]
    db.commit()
    return redirect(url_for("book_page", book_id=book_id), 303)


@app.get("/api/authors/<int:author_id>")
def author_record(author_id):
    with_reviews = selectinload(Author.books).selectinload(Book.reviews)
    author = db.get(Author, author_id, options=[with_reviews]) or abort(404)
    books = [
        {"title": book.title, "published": book.published.isoformat(), "rating": book.rating}
        for book in author.books
    ]
    return {"name": author.name, "books": books}


@app.get("/status")
def status():
    ktjit = sys.modules.get("ktjit")
    stats = ktjit.stats() if ktjit else {}
    return {"pid": os.getpid(), "longest_pause_seconds": stats.get("longest_pause_seconds")}


Base.metadata.create_all(engine)
with app.app_context():
    db.add_all(first_stock())
    db.commit()
